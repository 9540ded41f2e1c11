// Virtual calls work in the process that took the snapshot, and the user is told so.
// warns: `Scene.shape[]` is a vtable pointer
#include "check.hpp"

struct Shape {
  virtual ~Shape() = default;
  virtual int corners() const = 0;
};

struct Polygon : Shape {
  int* count = hpvm_new<int>(5);
  int corners() const override { return *count; }
};

struct Scene {
  Shape* shape;
};

int main() {
  auto* polygon = hpvm_new<Polygon>();
  const Scene scene{polygon};
  auto snapshot = hpvm_do_snapshot(&scene);
  *polygon->count = 0;
  hpvm_delete(scene.shape);
  CHECK(snapshot.buf->untracked_pointers() == 1);
  CHECK(use_on_device<Scene>(snapshot.buf)->shape->corners() == 5);
}
