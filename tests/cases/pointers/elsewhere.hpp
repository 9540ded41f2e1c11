// What elsewhere.cc sees of the classes that elsewhere.part.cc defines.
#ifndef HPVM_TEST_ELSEWHERE_HPP
#define HPVM_TEST_ELSEWHERE_HPP

#include <hpvm_dclib.hpp>
#include <memory>
#include <string>
#include <vector>

struct Texture;
struct Shape;

class Widget {
 public:
  Widget();
  ~Widget();
  void add(const std::string& label, const Widget* parent);
  [[nodiscard]] const Widget* parent_of(const std::string& label) const;
  [[nodiscard]] const double* weight() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

struct Scene {
  Widget first, second;
  std::shared_ptr<Texture> texture, same_texture;
  const Texture* alias = nullptr;
  std::shared_ptr<Shape> shape;
  const double* weight = nullptr;
};

std::shared_ptr<Texture> make_texture();
std::size_t size_of(const Texture& texture);
std::shared_ptr<Shape> make_square();
int sides_of(const Shape& shape);

// This file sees the definitions.
hpvm::Snapshot<Scene> snapshot_with_definitions(const Scene& scene);

#endif
