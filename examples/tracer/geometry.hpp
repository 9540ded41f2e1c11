// Vectors, rays, boxes and random numbers.
#ifndef TRACER_GEOMETRY_HPP
#define TRACER_GEOMETRY_HPP

#include <algorithm>
#include <cmath>
#include <cstdint>

struct Vec {
  float x = 0, y = 0, z = 0;

  Vec operator+(Vec other) const { return {x + other.x, y + other.y, z + other.z}; }
  Vec operator-(Vec other) const { return {x - other.x, y - other.y, z - other.z}; }
  Vec operator*(Vec other) const { return {x * other.x, y * other.y, z * other.z}; }
  Vec operator*(float factor) const { return {x * factor, y * factor, z * factor}; }
  float dot(Vec other) const { return x * other.x + y * other.y + z * other.z; }
  Vec unit() const { return *this * (1 / std::sqrt(dot(*this))); }
  Vec mirrored(Vec normal) const { return *this - normal * (2 * dot(normal)); }
};

struct Ray {
  Ray() = default;
  Ray(Vec from, Vec toward)
      : origin(from), direction(toward), inverse{1 / toward.x, 1 / toward.y, 1 / toward.z} {}

  // The direction has the length one.
  Vec origin, direction, inverse;
};

struct Box {
  Vec low, high;

  Box around(const Box& other) const {
    return {
        {std::min(low.x, other.low.x), std::min(low.y, other.low.y), std::min(low.z, other.low.z)},
        {std::max(high.x, other.high.x), std::max(high.y, other.high.y),
         std::max(high.z, other.high.z)}};
  }

  bool is_entered(const Ray& ray, float limit) const {
    const Vec a = (low - ray.origin) * ray.inverse;
    const Vec b = (high - ray.origin) * ray.inverse;
    const float in = std::max({std::min(a.x, b.x), std::min(a.y, b.y), std::min(a.z, b.z), 0.0F});
    return in <= std::min({std::max(a.x, b.x), std::max(a.y, b.y), std::max(a.z, b.z), limit});
  }
};

// Each pixel has its own sequence, so the picture does not depend on the order of the threads.
class Random {
 public:
  explicit Random(std::uint32_t seed) : state_(seed * 2654435761U) {}

  // From zero up to one.
  float next() {
    state_ = state_ * 1664525U + 1013904223U;
    const std::uint32_t mixed = (state_ ^ state_ >> 15) * 2246822519U;
    return static_cast<float>(mixed >> 8) / (1 << 24);
  }

  Vec direction() {
    for (;;) {
      const Vec point = {2 * next() - 1, 2 * next() - 1, 2 * next() - 1};
      if (point.dot(point) <= 1 && point.dot(point) > 1e-4F) {
        return point.unit();
      }
    }
  }

 private:
  std::uint32_t state_;
};

#endif
