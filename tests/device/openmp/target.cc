// A snapshot is used inside `#pragma omp target`, on a device that has memory of its own.
#include "check.hpp"

#include <omp.h>

#include <memory>
#include <string>
#include <vector>

struct Body {
  std::string name;
  std::vector<long> path;
  Body* nearest = nullptr;
};

struct World {
  std::vector<Body> bodies;
  std::shared_ptr<long> total = std::make_shared<long>(0);
};

struct Other {
  long same_size[sizeof(World) / sizeof(long)];
};

namespace {

constexpr long count = 1000;

void step(Body& body) {
  body.path[1] += body.nearest->path[0] + static_cast<long>(body.name.size());
}

// Every thread asks for the root, and the first ones relocate the snapshot together.
void in_each_thread(hpvm::Snapshot<World>& snapshot) {
  auto* bytes = reinterpret_cast<char*>(snapshot.buf);
  const std::size_t size = snapshot.buf->total_size();
  int on_host = 1;
#pragma omp target teams distribute parallel for map(tofrom : bytes[0 : size], on_host)
  for (long i = 0; i < count; ++i) {
    auto* buf = reinterpret_cast<HpvmBuf*>(bytes);
    World& world = *use_on_device<World>(buf);
    step(world.bodies[i]);
#pragma omp atomic
    *world.total += i;
#pragma omp atomic write
    on_host = omp_is_initial_device();
    done_use_on_device(buf);
  }
  CHECK(on_host == (omp_get_num_devices() == 0));
}

void over_several_regions(hpvm::Snapshot<World>& snapshot) {
  auto* bytes = reinterpret_cast<char*>(snapshot.buf);
  const std::size_t size = snapshot.buf->total_size();
#pragma omp target data map(tofrom : bytes[0 : size])
  for (int round = 0; round < 2; ++round) {
#pragma omp target
    {
      auto* buf = reinterpret_cast<HpvmBuf*>(bytes);
      World& world = *use_on_device<World>(buf);
#pragma omp parallel for
      for (long i = 0; i < count; ++i) {
        step(world.bodies[i]);
      }
      done_use_on_device(buf);
    }
  }
}

void with_another_type(hpvm::Snapshot<World>& snapshot) {
  auto* bytes = reinterpret_cast<char*>(snapshot.buf);
  const std::size_t size = snapshot.buf->total_size();
  bool is_refused = false;
#pragma omp target map(tofrom : bytes[0 : size], is_refused)
  is_refused = use_on_device<Other>(reinterpret_cast<HpvmBuf*>(bytes)) == nullptr;
  CHECK(is_refused && test::fails(hpvm::open<World>(bytes, size), hpvm::ErrorCode::wrong_type,
                                  "a kernel has refused"));
}

}  // namespace

int main() {
  World world;
  world.bodies.resize(count);
  for (long i = 0; i < count; ++i) {
    world.bodies[i] = {std::string(i % 40, 'x'), {i, 0}, &world.bodies[(i + 1) % count]};
  }
  auto snapshot = hpvm_do_snapshot(&world);
  in_each_thread(snapshot);
  CHECK(snapshot.view()->bodies[25].path[1] == 26 + 25);
  over_several_regions(snapshot);
  test::ok(hpvm::write_back(snapshot, &world));
  CHECK(world.bodies[999].path[1] == 3L * 39 && *world.total == count * (count - 1) / 2);
  if (omp_get_num_devices() > 0) {
    with_another_type(snapshot);
    std::puts("on a device");
  }
}
