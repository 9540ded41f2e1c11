// A pointer to a type that no other file can define cannot be followed.
#include <hpvm_dclib.hpp>
#include <vector>

namespace {
struct Texture;
}
template <class T>
struct Undefined;

struct Mesh {
  Texture* texture;
};

struct Scene {
  std::vector<Mesh> meshes;
  Undefined<int>* undefined;
};

auto snapshot(Scene& scene) { return hpvm_do_snapshot(&scene); }
