// Objects of one shape that have been exchanged in a view are refused, though the two graphs still
// match from their roots.
#include <algorithm>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "check.hpp"

struct Particle {
  int id;
  float height;
};

struct World {
  World() {
    for (int id = 0; id < 200; ++id) {
      particles.push_back(hpvm_new<Particle>(Particle{id, static_cast<float>(id * 37 % 200)}));
    }
  }
  World(const World&) = delete;
  ~World() {
    for (Particle* particle : particles) {
      hpvm_delete(particle);
    }
  }

  std::vector<Particle*> particles;
  std::unique_ptr<int> left = std::make_unique<int>(1), right = std::make_unique<int>(2);
  std::shared_ptr<int> first = std::make_shared<int>(1), second = std::make_shared<int>(2);
  std::vector<int> odd{1, 3}, even{2, 4};
  std::string early = std::string(40, 'a'), late = std::string(40, 'z');
  std::list<int> list{1, 3, 2, 4};
};

template <class Change>
static bool is_refused(const char* text, Change change) {
  World world;
  const auto snapshot = hpvm_do_snapshot(&world);
  const auto before = hpvm_do_snapshot(&world);
  const auto view = snapshot.view();
  change(*view);
  return test::fails(hpvm::write_back(snapshot, &world), hpvm::ErrorCode::shape_changed, text) &&
         test::same_bytes(before.buf, hpvm_do_snapshot(&world).buf);
}

static void move_and_sort(World& view) {
  for (Particle* particle : view.particles) {
    particle->height = particle->height * 0.9F + 1;
  }
  std::sort(view.particles.begin(), view.particles.end(),
            [](const Particle* a, const Particle* b) { return a->height < b->height; });
}

int main() {
  CHECK(is_refused("`Particle*` points elsewhere", move_and_sort));
  CHECK(is_refused("`World.left` has another", [](World& view) { view.left.swap(view.right); }));
  CHECK(is_refused("`World.first` points", [](World& view) { view.first.swap(view.second); }));
  CHECK(is_refused("`World.odd` has another", [](World& view) { view.odd.swap(view.even); }));
  CHECK(is_refused("`World.early` has another", [](World& view) { view.early.swap(view.late); }));
  CHECK(is_refused("linked in another order", [](World& view) { view.list.sort(); }));
  CHECK(is_refused("`Particle*` points elsewhere",
                   [](World& view) { view.particles[0] = view.particles[1]; }));
}
