// A restored boost::intrusive_ptr's object counts only the owners in the new graph.
// module: dclib-new
#include <boost/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <vector>

#include "check.hpp"

static int alive = 0;

struct Material : boost::intrusive_ref_counter<Material> {
  Material() { ++alive; }
  ~Material() { --alive; }
};

struct Shape : boost::intrusive_ref_counter<Shape, boost::thread_unsafe_counter> {
  virtual ~Shape() = default;
  boost::intrusive_ptr<Material> material;
};

struct Scene {
  std::vector<boost::intrusive_ptr<Shape>> shapes;
};

int main() {
  const boost::intrusive_ptr<Material> material(new Material);
  const Scene scene{{new Shape, new Shape}};
  const Scene other{scene.shapes};
  scene.shapes[0]->material = scene.shapes[1]->material = material;

  const Scene* restored = test::ok(hpvm::restore(hpvm_do_snapshot(&scene)));
  CHECK(restored->shapes[0]->use_count() == 1 && restored->shapes[1]->material->use_count() == 2);
  delete restored;
  CHECK(alive == 0 && other.shapes[0]->use_count() == 2);
}
