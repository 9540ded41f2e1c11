#include <map>

#include "elsewhere.hpp"

struct Texture {
  std::vector<int> texels = std::vector<int>(9);
};

struct Shape {
  virtual ~Shape() = default;
  [[nodiscard]] virtual int sides() const = 0;
};
struct Square : Shape {
  [[nodiscard]] int sides() const override { return static_cast<int>(name.size()); }
  std::string name = "four";
};

struct Widget::Impl {
  std::map<std::string, const Widget*> parents;
  std::vector<double> weights{1, 2};
};

Widget::Widget() : impl_(std::make_unique<Impl>()) {}
Widget::~Widget() = default;
void Widget::add(const std::string& label, const Widget* parent) { impl_->parents[label] = parent; }
const Widget* Widget::parent_of(const std::string& label) const { return impl_->parents.at(label); }
const double* Widget::weight() const { return &impl_->weights[1]; }

std::shared_ptr<Texture> make_texture() { return std::make_shared<Texture>(); }
std::size_t size_of(const Texture& texture) { return texture.texels.size(); }
std::shared_ptr<Shape> make_square() { return std::make_shared<Square>(); }
int sides_of(const Shape& shape) { return shape.sides(); }

hpvm::Snapshot<Scene> snapshot_with_definitions(const Scene& scene) {
  return hpvm_do_snapshot(&scene);
}
