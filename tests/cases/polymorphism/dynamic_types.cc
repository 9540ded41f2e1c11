// Objects are copied as their dynamic type, wherever they were allocated.
// flags: -std=c++17
// flags: -std=c++20 -fno-rtti
#include <memory>
#include <string>
#include <vector>

#include "check.hpp"

struct Shape;
class Polygon;

struct Shape {
  virtual ~Shape() = default;
  virtual std::size_t size() const = 0;
};

class Polygon : public Shape {
 public:
  explicit Polygon(std::size_t corners = 3) : corners_(corners) {}
  std::size_t size() const override { return corners_.size(); }

 private:
  std::vector<int> corners_;
};

struct Inherits : Polygon {};

template <std::size_t N>
struct Fixed final : Shape {
  std::size_t size() const override { return N; }
};

namespace {
struct Group : Shape {
  std::vector<Shape*> parts;
  std::size_t size() const override { return parts[0]->size() + parts[1]->size(); }
};
}  // namespace

struct Scene {
  std::vector<Shape*> raw;
  std::unique_ptr<Shape> unique;
  std::shared_ptr<Shape> shared;
  Polygon member{8};
  std::vector<Polygon> values{Polygon(9)};
  Polygon* values_end = nullptr;
};

int main() {
  struct Local : Shape {
    std::size_t size() const override { return 11; }
  };
  test::in_new_process<Scene>(
      [] {
        Scene scene;
        Inherits on_stack;
        Group group;
        scene.unique = std::make_unique<Fixed<5>>();
        scene.shared = std::make_shared<Polygon>(6);
        group.parts = {scene.unique.get(), scene.shared.get()};
        scene.raw = {hpvm_new<Polygon>(4U),   &on_stack,           &group,
                     &scene.member,           scene.values.data(), hpvm_new<Local>(),
                     hpvm_new_arr<Polygon>(2)};
        scene.values_end = scene.values.data() + 1;
        auto snapshot = hpvm_do_snapshot(&scene);
        CHECK(snapshot.buf->untracked_pointers() == 0);
        return snapshot;
      },
      [](const Scene& scene) {
        CHECK(scene.raw[0]->size() == 4 && scene.raw[1]->size() == 3 && scene.raw[2]->size() == 11);
        CHECK(static_cast<Group*>(scene.raw[2])->parts[1] == scene.shared.get());
        CHECK(scene.raw[3] == &scene.member && scene.raw[3]->size() == 8);
        CHECK(scene.raw[4] == scene.values.data() && scene.values_end == scene.values.data() + 1);
        CHECK(scene.raw[5]->size() == 11 && static_cast<Polygon*>(scene.raw[6])[1].size() == 3);
      });

  // So is a root.
  test::in_new_process<Shape>(
      [] {
        const Polygon polygon(7);
        return hpvm_do_snapshot(static_cast<const Shape*>(&polygon));
      },
      [](const Shape& shape) { CHECK(shape.size() == 7); });
}
