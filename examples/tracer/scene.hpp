// A scene as one would write it for the CPU: vectors, a tree of nodes, and pointers between them.
#ifndef TRACER_SCENE_HPP
#define TRACER_SCENE_HPP

#include <cmath>
#include <cstdint>
#include <hpvm_dclib.hpp>
#include <memory>
#include <vector>

struct Vec {
  float x, y, z;

  Vec operator+(Vec other) const { return {x + other.x, y + other.y, z + other.z}; }
  Vec operator-(Vec other) const { return {x - other.x, y - other.y, z - other.z}; }
  Vec operator*(Vec other) const { return {x * other.x, y * other.y, z * other.z}; }
  Vec operator*(float factor) const { return {x * factor, y * factor, z * factor}; }
  float dot(Vec other) const { return x * other.x + y * other.y + z * other.z; }
  Vec unit() const { return *this * (1 / std::sqrt(dot(*this))); }
};

struct Material {
  Vec colour;
  float mirror;
};

struct Sphere {
  Vec centre;
  float radius;
  const Material* material;
};

// A box around all the spheres below it. A leaf has spheres, and any other node two children.
struct Node {
  Vec low, high;
  const Node* parent;
  std::unique_ptr<Node> left, right;
  std::vector<const Sphere*> spheres;
};

struct Light {
  Vec direction;
  Vec colour;
};

struct Scene {
  Vec eye;
  std::vector<Material> materials;
  std::vector<Sphere> spheres;
  std::vector<Light> lights;
  std::unique_ptr<Node> root;
};

struct Pixel {
  std::uint8_t red, green, blue;
};

struct Picture {
  std::size_t width, height;
  std::vector<Pixel> pixels;
};

HPVM_KERNEL void trace(HpvmBuf* scene_buf, HpvmBuf* picture_buf, int bounces);

#endif
