// A pointer to a type with no definition cannot be followed.
#include <hpvm_dclib.hpp>
#include <vector>

struct Texture;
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
