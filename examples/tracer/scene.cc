// Builds the scene on the host.
#include "scene.hpp"

namespace {

using Shapes = std::vector<std::shared_ptr<Shape>>;

// Halves the shapes across the longer side of the ground that they cover.
std::shared_ptr<Shape> tree_of(Shapes::iterator first, Shapes::iterator end) {
  if (end - first == 1) {
    return *first;
  }
  Box all = (*first)->bounds();
  std::for_each(first, end, [&](auto& shape) { all = all.around(shape->bounds()); });
  float Vec::* axis = all.high.x - all.low.x > all.high.z - all.low.z ? &Vec::x : &Vec::z;
  const auto middle = first + (end - first) / 2;
  std::nth_element(first, middle, end,
                   [&](auto& a, auto& b) { return a->bounds().low.*axis < b->bounds().low.*axis; });
  return std::make_shared<Tree>(tree_of(first, middle), tree_of(middle, end));
}

std::shared_ptr<Texture> plain(Vec colour) { return std::make_shared<Plain>(colour); }

}  // namespace

// A spiral of small spheres around a mirror and a lens, on a chequered planet.
Scene make_scene() {
  const auto glass = std::make_shared<Glass>(1.5F);
  const auto fine =
      std::make_shared<Checker>(0.25F, plain({0.25F, 0.3F, 0.25F}), plain({0.4F, 0.45F, 0.35F}));
  const auto ground =
      std::make_shared<Matte>(std::make_shared<Checker>(2.0F, fine, plain({0.7F, 0.7F, 0.65F})));
  const std::shared_ptr<Material> materials[] = {
      std::make_shared<Matte>(plain({0.8F, 0.1F, 0.08F})),
      std::make_shared<Metal>(Vec{0.9F, 0.65F, 0.2F}, 0.15F),
      std::make_shared<Matte>(plain({0.1F, 0.3F, 0.8F})), glass};
  const float planet = 100;
  Shapes shapes = {std::make_shared<Sphere>(Vec{-1.3F, 1.4F, 0.5F}, 1.4F,
                                            std::make_shared<Metal>(Vec{0.9F, 0.9F, 0.9F}, 0.0F)),
                   std::make_shared<Sphere>(Vec{1.4F, 1.1F, -0.5F}, 1.1F, glass)};
  for (std::size_t i = 0; i < 300; ++i) {
    const float angle = 2.39996F * static_cast<float>(i);
    const float distance = std::sqrt(9 + 0.3F * static_cast<float>(i));
    const float radius = 0.18F + 0.04F * static_cast<float>(i % 5);
    const Vec centre = {distance * std::cos(angle), radius - distance * distance / (2 * planet),
                        distance * std::sin(angle)};
    shapes.push_back(std::make_shared<Sphere>(centre, radius, materials[i % 4]));
  }
  const auto floor = std::make_shared<Sphere>(Vec{0, -planet, 0}, planet, ground);
  return {{0, 3.4F, -13}, std::make_shared<Tree>(floor, tree_of(shapes.begin(), shapes.end()))};
}
