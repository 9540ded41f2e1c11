// A polymorphic object becomes one of the reader's own class, whatever has changed in its
// hierarchy.
#include <any>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "migrate.hpp"

int twice(int value) { return 2 * value; }

namespace v1 {
struct Shape {
  virtual ~Shape() = default;
  virtual double area() const = 0;
  int id = 0;
};
struct Circle : Shape {
  double area() const override { return 3 * radius * radius; }
  float radius = 0;
};
struct Labelled {
  virtual ~Labelled() = default;
  std::string label;
};
struct Box : Shape, Labelled {
  double area() const override { return side * side; }
  int side = 0;
};
struct Star : Shape {
  double area() const override { return 0; }
};
struct Top {
  virtual ~Top() = default;
  int top = 0;
};
struct Left : virtual Top {
  int left = 0;
};
struct Right : virtual Top {
  int right = 0;
};
struct Diamond : Left, Right {};
struct Plain {
  int value = 0;
};
struct Virtual {
  virtual ~Virtual() = default;
  int value = 0;
};
struct Scene {
  std::vector<std::shared_ptr<Shape>> shapes;
  std::unique_ptr<Shape> promoted;
  const Labelled* labelled = nullptr;
  Circle by_value;
  std::unique_ptr<Right> diamond;
  const Top* top = nullptr;
  std::unique_ptr<Plain> plain;
  std::unique_ptr<Virtual> was_virtual;
  std::unique_ptr<Shape> unwanted;
  const Shape* selected = nullptr;
  std::any anything;
  std::function<int(int)> function;
};
}  // namespace v1

namespace v2 {
struct Shape {
  virtual const char* kind() const = 0;
  virtual double area() const = 0;
  virtual ~Shape() = default;
  bool is_visible = true;
};
struct HPVM_WAS(Circle) Disc : Shape {
  const char* kind() const override { return "disc"; }
  double area() const override { return 3.25 * radius * radius; }
  double radius = 0;
  long id = 0;
};
struct Labelled {
  virtual std::size_t length() const { return label.size(); }
  virtual ~Labelled() = default;
  std::string label;
};
struct Box : Labelled, Shape {
  const char* kind() const override { return "box"; }
  double area() const override { return side * depth; }
  int id = 0, side = 0, depth = 2;
};
struct Triangle : Shape {
  const char* kind() const override { return "triangle"; }
  double area() const override { return 0; }
};
struct Top {
  virtual ~Top() = default;
  virtual long sum() const { return top; }
  long top = 0;
};
struct Left : virtual Top {
  long left = 0;
};
struct Right : virtual Top {
  long right = 0;
};
struct Diamond : Right, Left {
  long sum() const override { return top + left + right; }
};
struct Plain {
  virtual ~Plain() = default;
  virtual int get() const { return value; }
  int value = 0;
};
struct Virtual {
  int value = 0;
};
struct Scene {
  std::function<int(int)> function;
  std::any anything;
  std::shared_ptr<Shape> promoted;
  std::vector<std::shared_ptr<Shape>> shapes;
  Disc by_value;
  const Labelled* labelled = nullptr;
  const Top* top = nullptr;
  std::unique_ptr<Right> diamond;
  std::unique_ptr<Plain> plain;
  std::unique_ptr<Virtual> was_virtual;
  const Shape* selected = nullptr;
};
}  // namespace v2

template <class T>
std::unique_ptr<T> with_id(int id) {
  auto made = std::make_unique<T>();
  made->id = id;
  return made;
}

void verify(const v2::Scene& own) {
  const auto& disc = dynamic_cast<const v2::Disc&>(*own.shapes[0]);
  const auto& box = dynamic_cast<const v2::Box&>(*own.shapes[1]);
  CHECK(disc.area() == 13 && disc.id == 1 && disc.is_visible && own.shapes[2] == own.shapes[0]);
  CHECK(own.shapes[1]->area() == 6 && own.shapes[1]->kind() == std::string("box") && box.id == 2);
  CHECK(own.labelled == &box && own.labelled->length() == 3);
  CHECK(own.promoted.use_count() == 1 && own.promoted->kind() == std::string("box"));
  CHECK(own.selected == &own.by_value && own.selected->area() == 3.25);
  CHECK(own.top == own.diamond.get() && own.top->sum() == 60 && own.diamond->right == 30);
  CHECK(own.plain->get() == 7 && own.was_virtual->value == 8 && own.function(2) == 4);
  CHECK(std::any_cast<std::string>(own.anything) == "nine");
}

int main() {
  auto circle = with_id<v1::Circle>(1);
  auto box = with_id<v1::Box>(2);
  auto diamond = std::make_unique<v1::Diamond>();
  circle->radius = 2;
  box->side = 3;
  box->label = "lid";
  diamond->top = 10;
  diamond->left = 20;
  diamond->right = 30;

  v1::Scene scene;
  scene.labelled = box.get();
  scene.top = diamond.get();
  scene.shapes.push_back(std::move(circle));
  scene.shapes.push_back(std::move(box));
  scene.shapes.push_back(scene.shapes[0]);
  scene.promoted = with_id<v1::Box>(3);
  scene.by_value.radius = 1;
  scene.selected = &scene.by_value;
  scene.diamond = std::move(diamond);
  scene.plain = std::make_unique<v1::Plain>(v1::Plain{7});
  scene.was_virtual = std::make_unique<v1::Virtual>();
  scene.was_virtual->value = 8;
  scene.anything = std::string("nine");
  scene.function = twice;
  // The reader has no such class, and needs none for what it drops.
  scene.unwanted = with_id<v1::Star>(4);
  test::migrates<v2::Scene>(scene, verify);

  scene.unwanted = with_id<v1::Circle>(5);
  scene.selected = scene.unwanted.get();
  CHECK(test::is_refused_as<v2::Scene>(scene, {"whose unique_ptr is dropped"}));

  using Shapes = std::vector<std::shared_ptr<v1::Shape>>;
  const std::vector<std::shared_ptr<v2::Shape>> newer{std::make_shared<v2::Triangle>()};
  CHECK(test::is_refused_as<Shapes>(newer, {"`v2::Triangle` is a class that this program does not"},
                                    hpvm::ErrorCode::unknown_class));
}
