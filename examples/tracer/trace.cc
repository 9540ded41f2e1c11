// The kernel, in ordinary C++. It is compiled for the host and, by `hetero-dc kernel`, for devices.
#include <limits>

#include "scene.hpp"

namespace {

constexpr int most_bounces = 12;

Vec sky(const Ray& ray) {
  const float height = std::clamp(2 * ray.direction.y, 0.0F, 1.0F);
  return Vec{1, 0.97F, 0.92F} * (1 - height) + Vec{0.45F, 0.65F, 1} * height;
}

Vec light_along(const Ray& ray, const Shape& world, Random& random, int bounces) {
  Hit hit;
  hit.distance = std::numeric_limits<float>::max();
  if (!world.meet(ray, hit)) {
    return sky(ray);
  }
  if (bounces == most_bounces) {
    return {};
  }
  Vec weight;
  const Vec direction = hit.material->scatter(ray, hit, random, weight);
  return weight * light_along({hit.point, direction.unit()}, world, random, bounces + 1);
}

std::uint8_t level(float light) {
  return static_cast<std::uint8_t>(255 * std::sqrt(std::min(light, 1.0F)));
}

}  // namespace

HPVM_KERNEL void trace(HpvmBuf* scene_buf, HpvmBuf* picture_buf, int samples) {
  const Scene& scene = *use_on_device<Scene>(scene_buf);
  Picture& picture = *use_on_device<Picture>(picture_buf);
  const std::size_t column = hpvm::global_id(0);
  const std::size_t row = hpvm::global_id(1);
  const std::size_t index = row * picture.width + column;
  const auto width = static_cast<float>(picture.width);
  const auto height = static_cast<float>(picture.height);
  Random random(static_cast<std::uint32_t>(index));
  Vec sum;
  for (int sample = 0; sample < samples; ++sample) {
    const float x = (2 * (static_cast<float>(column) + random.next()) - width) / height;
    const float y = 1 - 2 * (static_cast<float>(row) + random.next()) / height;
    sum = sum + light_along({scene.eye, Vec{x, y - 0.45F, 2.4F}.unit()}, *scene.world, random, 0);
  }
  const Vec colour = sum * (1 / static_cast<float>(samples));
  picture.pixels[index] = {level(colour.x), level(colour.y), level(colour.z)};
  done_use_on_device(picture_buf);
  done_use_on_device(scene_buf);
}
