// The kernel, in ordinary C++. It is compiled for the host and, by `hetero-dc kernel`, for devices.
#include <algorithm>
#include <limits>

#include "scene.hpp"

namespace {

struct Ray {
  Vec origin, direction;
};

struct Hit {
  const Sphere* sphere = nullptr;
  float distance = std::numeric_limits<float>::max();
};

bool enters(const Ray& ray, const Node& box, float limit) {
  const Vec inverse = {1 / ray.direction.x, 1 / ray.direction.y, 1 / ray.direction.z};
  const Vec a = (box.low - ray.origin) * inverse;
  const Vec b = (box.high - ray.origin) * inverse;
  const float in = std::max({std::min(a.x, b.x), std::min(a.y, b.y), std::min(a.z, b.z), 0.0F});
  return in <= std::min({std::max(a.x, b.x), std::max(a.y, b.y), std::max(a.z, b.z), limit});
}

void test(const Ray& ray, const Sphere& sphere, Hit& hit) {
  const Vec offset = sphere.centre - ray.origin;
  const float along = offset.dot(ray.direction);
  const float depth = sphere.radius * sphere.radius - (offset.dot(offset) - along * along);
  if (depth > 0) {
    const float distance = along - std::sqrt(depth);
    if (distance > 0 && distance < hit.distance) {
      hit = {&sphere, distance};
    }
  }
}

// The parent pointers stand in for recursion.
Hit nearest(const Scene& scene, const Ray& ray) {
  Hit hit;
  for (const Node* node = scene.root.get(); node != nullptr;) {
    if (enters(ray, *node, hit.distance)) {
      if (node->left) {
        node = node->left.get();
        continue;
      }
      for (const Sphere* sphere : node->spheres) {
        test(ray, *sphere, hit);
      }
    }
    while (node->parent != nullptr && node == node->parent->right.get()) {
      node = node->parent;
    }
    node = node->parent != nullptr ? node->parent->right.get() : nullptr;
  }
  return hit;
}

Vec shade(const Scene& scene, Ray ray, int bounces) {
  Vec colour = {0, 0, 0};
  Vec weight = {1, 1, 1};
  for (int bounce = 0; bounce <= bounces; ++bounce) {
    const Hit hit = nearest(scene, ray);
    if (hit.sphere == nullptr) {
      const float height = std::clamp(2 * ray.direction.y, 0.0F, 1.0F);
      return colour +
             weight * (Vec{0.8F, 0.85F, 0.9F} * (1 - height) + Vec{0.2F, 0.4F, 0.9F} * height);
    }
    const Material& material = *hit.sphere->material;
    const Vec normal = (ray.origin + ray.direction * hit.distance - hit.sphere->centre).unit();
    const Vec point = hit.sphere->centre + normal * (hit.sphere->radius + 0.002F);
    Vec light = {0.1F, 0.11F, 0.14F};
    for (const Light& lamp : scene.lights) {
      const float facing = normal.dot(lamp.direction);
      if (facing > 0 && nearest(scene, {point, lamp.direction}).sphere == nullptr) {
        light = light + lamp.colour * facing;
      }
    }
    colour = colour + weight * material.colour * light * (1 - material.mirror);
    weight = weight * material.colour * material.mirror;
    if (material.mirror == 0) {
      break;
    }
    ray = {point, ray.direction - normal * (2 * ray.direction.dot(normal))};
  }
  return colour;
}

std::uint8_t level(float light) {
  return static_cast<std::uint8_t>(255 * std::sqrt(std::min(light, 1.0F)));
}

}  // namespace

HPVM_KERNEL void trace(HpvmBuf* scene_buf, HpvmBuf* picture_buf, int bounces) {
  const Scene& scene = *use_on_device<Scene>(scene_buf);
  Picture& picture = *use_on_device<Picture>(picture_buf);
  const std::size_t column = hpvm::global_id(0);
  const std::size_t row = hpvm::global_id(1);
  const auto height = static_cast<float>(picture.height);
  const float x = (static_cast<float>(2 * column + 1) - static_cast<float>(picture.width)) / height;
  const float y = 1 - static_cast<float>(2 * row + 1) / height;
  const Vec colour = shade(scene, {scene.eye, Vec{x, y - 0.45F, 2.4F}.unit()}, bounces);
  picture.pixels[row * picture.width + column] = {level(colour.x), level(colour.y),
                                                  level(colour.z)};
  done_use_on_device(picture_buf);
  done_use_on_device(scene_buf);
}
