// Many smart pointers, with aliases, views and raw pointers into what they own, take one traversal.
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "check.hpp"

constexpr int many = 300;

struct Named {
  virtual ~Named() = default;
  std::string name = std::string(30, 'n');
};

struct Left : virtual Named {
  int left = 1;
};

struct Right : virtual Named {
  virtual int number() const { return -1; }
};

struct Pose {
  double x = 0, y = 0;
};

struct Body : Left, Right {
  int number() const override { return id; }

  int id = 0;
  Pose pose;
  std::shared_ptr<Right> next;
  std::weak_ptr<Named> previous;
  std::unique_ptr<Right> child;
};

struct Shelf {
  std::vector<Right> items = std::vector<Right>(3);
  Pose pose = {4, 5};
};

// Its hook runs once in each traversal, and copies one pointer twice.
struct Probe {
  std::shared_ptr<Pose> only, twin;
};

int traversals = 0;

template <>
void hpvm_snapshot_custom<Probe>(HpvmBuf& buf, Probe* dst_obj, Probe* original_obj) {
  ++traversals;
  buf.copy(dst_obj->only, original_obj->only);
  buf.copy(dst_obj->twin, original_obj->only);
}

// What leads into the objects stands on both sides of their owners.
struct Parts {
  std::shared_ptr<Pose> pose, shelf_pose;
  std::shared_ptr<int> id;
  std::string_view name;
  const Right* item = nullptr;
  const Right* body = nullptr;
};

struct World {
  Parts before;
  std::vector<std::shared_ptr<Right>> bodies;
  std::shared_ptr<Shelf> shelf = std::make_shared<Shelf>();
  std::deque<Pose> poses = std::deque<Pose>(many);
  std::vector<const Pose*> picks;
  Parts after;
  Probe probe = {std::make_shared<Pose>(), nullptr};
};

Body& body_at(const World& world, int index) {
  return dynamic_cast<Body&>(*world.bodies.at(static_cast<std::size_t>(index)));
}

Parts parts_of(const World& world, int index) {
  const std::shared_ptr<Right>& owner = world.bodies.at(static_cast<std::size_t>(index));
  Body& body = body_at(world, index);
  return {{owner, &body.pose},    {world.shelf, &world.shelf->pose},
          {owner, &body.id},      body.name,
          &world.shelf->items[1], &body};
}

void check_parts(const World& world, const Parts& parts, int index) {
  const Parts expected = parts_of(world, index);
  CHECK(parts.pose == expected.pose && parts.shelf_pose == expected.shelf_pose);
  CHECK(!parts.pose.owner_before(expected.id) && !expected.id.owner_before(parts.pose));
  CHECK(parts.id == expected.id && parts.name.data() == expected.name.data());
  CHECK(parts.item == expected.item && parts.body == expected.body);
}

std::size_t pick(int index) { return static_cast<std::size_t>(index * 7 % many); }

// How an object was made, and who else owns it, makes no difference to the bytes.
hpvm::Snapshot<World> make(bool varies) {
  World world;
  std::vector<std::shared_ptr<Right>> outside;
  for (int index = 0; index < many; ++index) {
    const auto body =
        varies && index % 3 == 0 ? std::shared_ptr<Body>(new Body) : std::make_shared<Body>();
    body->id = index;
    body->child = index % 2 == 0 ? std::make_unique<Body>() : std::make_unique<Right>();
    world.bodies.push_back(body);
    outside.push_back(varies ? body : nullptr);
    world.picks.push_back(&world.poses[pick(index)]);
  }
  for (int index = 0; index + 1 < many / 2; ++index) {
    body_at(world, index).next = world.bodies.at(static_cast<std::size_t>(index) + 1);
    body_at(world, index + 1).previous = world.bodies.at(static_cast<std::size_t>(index));
  }
  world.before = parts_of(world, many - 1);
  world.after = parts_of(world, many - 2);
  traversals = 0;
  auto snapshot = hpvm_do_snapshot(&world);
  CHECK(traversals == 1);
  return snapshot;
}

void verify(World& world) {
  for (int index = 0; index < many; ++index) {
    const Body& body = body_at(world, index);
    const long others = index > 0 && index < many / 2 ? 1 : index >= many - 2 ? 2 : 0;
    CHECK(world.bodies.at(static_cast<std::size_t>(index)).use_count() == 1 + others);
    CHECK(body.number() == index && body.child->number() == -(index % 2));
    CHECK(others != 1 || body.previous.lock().get() == &body_at(world, index - 1));
    CHECK(others != 1 || body_at(world, index - 1).next.get() == &body);
    CHECK(world.picks.at(static_cast<std::size_t>(index)) == &world.poses[pick(index)]);
  }
  check_parts(world, world.before, many - 1);
  check_parts(world, world.after, many - 2);
  CHECK(world.probe.only == world.probe.twin && world.probe.only.use_count() == 2);
}

int main() {
  test::in_new_process<World>([] { return make(false); }, verify);
  test::here([] { CHECK(test::same_bytes(make(false).buf, make(true).buf)); });
}
