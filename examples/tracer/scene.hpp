// A scene as a textbook has it: abstract textures, materials and shapes, held by shared_ptr.
#ifndef TRACER_SCENE_HPP
#define TRACER_SCENE_HPP

#include <hpvm_dclib.hpp>
#include <memory>
#include <utility>
#include <vector>

#include "geometry.hpp"

struct Texture {
  virtual ~Texture() = default;
  virtual Vec at(Vec point) const = 0;
};

struct Plain : Texture {
  explicit Plain(Vec everywhere) : colour(everywhere) {}
  Vec at(Vec /*point*/) const override { return colour; }

  Vec colour;
};

struct Checker : Texture {
  Checker(float side, std::shared_ptr<Texture> first, std::shared_ptr<Texture> second)
      : scale(1 / side), even(std::move(first)), odd(std::move(second)) {}
  Vec at(Vec point) const override {
    const auto sum = static_cast<int>(std::floor(point.x * scale) + std::floor(point.z * scale));
    return sum % 2 == 0 ? even->at(point) : odd->at(point);
  }

  float scale;
  std::shared_ptr<Texture> even, odd;
};

struct Material;

struct Hit {
  float distance;
  Vec point;
  // It points out of the shape.
  Vec normal;
  const Material* material;
};

struct Material {
  virtual ~Material() = default;
  // Gives the direction in which the light goes on, and how much of it does.
  virtual Vec scatter(const Ray& ray, const Hit& hit, Random& random, Vec& weight) const = 0;
};

struct Matte : Material {
  explicit Matte(std::shared_ptr<Texture> paint) : texture(std::move(paint)) {}
  Vec scatter(const Ray& /*ray*/, const Hit& hit, Random& random, Vec& weight) const override {
    weight = texture->at(hit.point);
    return hit.normal + random.direction() * 0.999F;
  }

  std::shared_ptr<Texture> texture;
};

struct Metal : Material {
  Metal(Vec tint, float blur) : colour(tint), roughness(blur) {}
  Vec scatter(const Ray& ray, const Hit& hit, Random& random, Vec& weight) const override {
    weight = colour;
    return ray.direction.mirrored(hit.normal) + random.direction() * roughness;
  }

  Vec colour;
  float roughness;
};

struct Glass : Material {
  explicit Glass(float refraction) : index(refraction) {}
  Vec scatter(const Ray& ray, const Hit& hit, Random& random, Vec& weight) const override {
    const bool enters = ray.direction.dot(hit.normal) < 0;
    const Vec normal = hit.normal * (enters ? 1.0F : -1.0F);
    const float ratio = enters ? 1 / index : index;
    const float cosine = -ray.direction.dot(normal);
    const float inside = 1 - ratio * ratio * (1 - cosine * cosine);
    const float grazing = (1 - cosine) * (1 - cosine);
    weight = {1, 1, 1};
    if (inside < 0 || random.next() < 0.04F + 0.96F * grazing * grazing * (1 - cosine)) {
      return ray.direction.mirrored(normal);
    }
    return ray.direction * ratio + normal * (ratio * cosine - std::sqrt(inside));
  }

  float index;
};

struct Shape {
  virtual ~Shape() = default;
  virtual Box bounds() const = 0;
  // Replaces `hit` if the ray meets the shape before that.
  virtual bool meet(const Ray& ray, Hit& hit) const = 0;
};

struct Sphere : Shape {
  Sphere(Vec middle, float size, std::shared_ptr<Material> made_of)
      : centre(middle), radius(size), material(std::move(made_of)) {}
  Box bounds() const override {
    const Vec reach = {radius, radius, radius};
    return {centre - reach, centre + reach};
  }
  bool meet(const Ray& ray, Hit& hit) const override {
    const Vec offset = centre - ray.origin;
    const float along = offset.dot(ray.direction);
    const float depth = radius * radius - (offset.dot(offset) - along * along);
    if (depth <= 0) {
      return false;
    }
    // A ray that leaves a surface must not meet it again at once.
    const float least = 0.01F;
    const float half = std::sqrt(depth);
    const float distance = along - half > least ? along - half : along + half;
    if (distance <= least || distance >= hit.distance) {
      return false;
    }
    const Vec point = ray.origin + ray.direction * distance;
    hit = {distance, point, (point - centre) * (1 / radius), material.get()};
    return true;
  }

  Vec centre;
  float radius;
  std::shared_ptr<Material> material;
};

// A box around two shapes, each of which may be a tree.
struct Tree : Shape {
  Tree(std::shared_ptr<Shape> first, std::shared_ptr<Shape> second)
      : box(first->bounds().around(second->bounds())),
        left(std::move(first)),
        right(std::move(second)) {}
  Box bounds() const override { return box; }
  bool meet(const Ray& ray, Hit& hit) const override {
    if (!box.is_entered(ray, hit.distance)) {
      return false;
    }
    const bool meets_left = left->meet(ray, hit);
    return right->meet(ray, hit) || meets_left;
  }

  Box box;
  std::shared_ptr<Shape> left, right;
};

struct Scene {
  Vec eye;
  std::shared_ptr<Shape> world;
};

struct Pixel {
  std::uint8_t red, green, blue;
};

struct Picture {
  std::size_t width, height;
  std::vector<Pixel> pixels;
};

Scene make_scene();

HPVM_KERNEL void trace(HpvmBuf* scene_buf, HpvmBuf* picture_buf, int samples);

#endif
