// A pointer into a DeepCopyAlloc container that is not itself in the snapshot brings the live
// elements, and nothing of the dead ones.
#include <list>

#include "check.hpp"
#include "containers.hpp"

struct Material {
  String name;
};

struct Mesh {
  Material* materials;
  float* weights;
  Material* listed;
};

int main() {
  test::in_new_process<Mesh>(
      [] {
        Vector<Material> materials{{long_text(0)}, {long_text(1)}, {long_text(2)}};
        materials.reserve(10);
        materials.pop_back();
        Vector<float> weights{1, 2, 3};
        weights.reserve(20);
        std::list<Material, DeepCopyAlloc<Material>> list{{long_text(3)}, {long_text(4)}};
        const Mesh mesh{materials.data(), &weights[1], &list.back()};
        return hpvm_do_snapshot(&mesh);
      },
      [](const Mesh& mesh) {
        CHECK(mesh.materials[0].name == long_text(0) && mesh.materials[1].name == long_text(1));
        CHECK(mesh.weights[-1] == 1 && mesh.weights[1] == 3 && mesh.listed->name == long_text(4));
      });
}
