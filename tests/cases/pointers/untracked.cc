// A pointer that cannot be followed keeps its bits, is counted, and is reported once per field.
// warns: untracked pointer: `Scene.meshes[].material` points to memory that is neither
// warns: untracked pointer: `Scene.extras[]` points to memory that is neither
// warns: untracked pointer: `Scene.child->gone` points to freed memory
// warns: untracked pointer: `Scene.spare` points past the elements of a container
// warns: untracked pointer: `Scene.callback` points to a function
// warns: untracked pointer: `Scene.blob` points into untyped bytes
// warns: untracked pointer: `Neighbour.next` points to memory that is neither
#include "check.hpp"
#include "containers.hpp"

struct Mesh {
  int* material;
};

struct Child {
  long* gone;
};

struct Scene {
  Vector<Mesh> meshes;
  Vector<int*> extras;
  Child* child;
  Mesh* spare;
  void (*callback)(int);
  void* blob;
};

struct Neighbour {
  Neighbour* next;
};

int main() {
  int outside = 1;
  Scene scene{
      {{&outside}, {&outside}}, {&outside}, hpvm_new<Child>(), nullptr, [](int) {}, nullptr};
  scene.meshes.reserve(4);
  scene.spare = scene.meshes.data() + 3;
  scene.blob = ::new (hpvm_malloc(sizeof(Child*))) Child*(scene.child);
  scene.child->gone = hpvm_new<long>();
  hpvm_delete(scene.child->gone);

  for (int round = 0; round < 2; ++round) {
    auto snapshot = hpvm_do_snapshot(&scene);
    CHECK(snapshot.buf->untracked_pointers() == 7);
    const Scene& kept = *use_on_device<Scene>(snapshot.buf);
    CHECK(kept.meshes[1].material == &outside && kept.child->gone == scene.child->gone);
    CHECK(kept.spare == scene.spare && kept.callback == scene.callback);
    done_use_on_device(snapshot.buf);
  }

  scene.blob = nullptr;
  auto nulled = hpvm::try_snapshot(&scene, {hpvm::Untracked::null});
  CHECK(nulled && nulled->buf->untracked_pointers() == 0);
  const Scene& empty = *use_on_device<Scene>(nulled->buf);
  CHECK(empty.meshes[0].material == nullptr && empty.spare == nullptr && !empty.callback);

  Scene one{{{&outside}}, {}, nullptr, nullptr, nullptr, nullptr};
  auto refused = hpvm::try_snapshot(&one, {hpvm::Untracked::error});
  CHECK(!refused && refused.error().code() == hpvm::ErrorCode::untracked_pointer);
  CHECK(test::contains(refused.error().message(), "`Scene.meshes[].material`"));
  CHECK(test::contains(refused.error().message(), "hpvm_new"));

  // The object after the root is not the root's end.
  Neighbour pair[2] = {{&pair[1]}, {nullptr}};
  auto first = hpvm_do_snapshot(&pair[0]);
  CHECK(use_on_device<Neighbour>(first.buf)->next == &pair[1]);
}
