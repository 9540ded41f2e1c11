// virtuals BUNDLE DEVICE: calls through vtables and through pointers give what they give on the
// host.
#include "check.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <typeinfo>
#include <variant>
#include <vector>

using hpvm::ErrorCode;

struct Named {
  virtual ~Named() = default;
  virtual int number() const { return serial; }
  int twice() const { return 2 * serial; }
  int serial = 1;
};

struct Sized {
  virtual ~Sized() = default;
  virtual std::array<long, 4> sides(std::array<long, 4> least) const = 0;
  virtual void grow() = 0;
};

struct Solid : virtual Named {
  int number() const override { return serial + mass; }
  int mass = 20;
};

struct Painted : virtual Named {
  virtual const Named* self() const { return this; }
  int colour = 300;
};

// A diamond, whose Sized lies after its other bases.
struct Crate final : Solid, Painted, Sized {
  int number() const override { return Solid::number() + colour; }
  const Crate* self() const override { return this; }
  std::array<long, 4> sides(std::array<long, 4> least) const override {
    least[1] += side + serial;
    return least;
  }
  void grow() override { side *= 2; }
  long side = 4000;
};

template <int N>
struct Numbered : Named {
  int number() const override { return N; }
};
template struct Numbered<7>;

namespace {

struct Local : Named, Sized {
  std::array<long, 4> sides(std::array<long, 4> least) const override {
    return {least[3], 5, serial, 0};
  }
  void grow() override { ++serial; }
};

}  // namespace

// The bundle lacks its code, as if another file had that.
struct Stranger : Named {
  int number() const override;
};
#if !defined(__SPIR__) && !defined(__NVPTX__) && !defined(__AMDGCN__)
int Stranger::number() const { return -1; }
#endif

int halve(int x) { return x / 2; }
int square(int x) { return x * x; }

struct Item {
  std::shared_ptr<Named> named;
  Sized* sized = nullptr;
  int (*change)(int) = nullptr;
  int (Named::*ask)() const = nullptr;
  std::variant<char, short, int, long> any;
  long results[9] = {};
};

struct World {
  std::vector<Item> items;
  std::shared_ptr<Named> shared;
  std::shared_ptr<Named> kept;
  int (*missing)(int) = nullptr;
  std::optional<Crate> absent, present = Crate();
};

__attribute__((noinline)) int number_of(
    std::shared_ptr<Named> copy) {  // NOLINT(performance-unnecessary-value-param)
  return copy->number();
}

__attribute__((noinline)) int apply(int (*function)(int), int x) { return function(x); }

HPVM_KERNEL void ask(HpvmBuf* buf) {
  World& world = *use_on_device<World>(buf);
  Item& item = world.items[hpvm::global_id()];
  const Named& named = *item.named;
  long* out = item.results;
  out[0] = number_of(item.named) + number_of(world.shared);
  if (item.sized != nullptr) {
    item.sized->grow();
    out[1] = item.sized->sides({1, 2, 3, 4})[1];
  }
  out[2] = item.change(10) + apply([](int x) { return x + 1; }, 1);
  out[3] = (named.*item.ask)();
  if (const auto* painted = dynamic_cast<const Painted*>(&named)) {
    out[4] = painted->colour + painted->serial + painted->self()->number();
  }
  out[5] = (dynamic_cast<const Sized*>(&named) == item.sized ? 1 : 0) +
           (typeid(named) == typeid(Crate) ? 2 : 0);
  // An object of the kernel's own, whose address takes the same way as one in the snapshot.
  Crate own;
  own.serial = 9;
  const Named* either[] = {&own, &named};
  out[6] = either[hpvm::global_id() % 2]->number();
  out[7] = std::visit([](auto value) { return static_cast<long>(sizeof value); }, item.any);
  out[8] = static_cast<const char*>(dynamic_cast<const void*>(&named)) -
           reinterpret_cast<const char*>(&named);
  done_use_on_device(buf);
}

HPVM_KERNEL void change(HpvmBuf* buf, int way) {
  World& world = *use_on_device<World>(buf);
  if (way == 0) {
    std::swap(world.items[0].change, world.items[1].change);
    world.kept = world.shared;
  } else if (way == 1) {
    world.items[0].results[0] = world.missing(1);
  } else if (way == 2) {
    world.missing = halve;
  } else if (way == 4) {
    world.absent.emplace();
  } else if (way == 5) {
    world.present.reset();
  } else {
    world.items[0].named = nullptr;
  }
  done_use_on_device(buf);
}

namespace {

constexpr std::size_t count = 500;

World make_world() {
  World world;
  world.shared = std::make_shared<Solid>();
  for (std::size_t i = 0; i < count; ++i) {
    const std::shared_ptr<Named> kinds[] = {
        std::make_shared<Crate>(), std::make_shared<Local>(), std::make_shared<Named>(),
        std::make_shared<Numbered<7>>(), std::make_shared<Painted>()};
    Item& item = world.items.emplace_back();
    item.named = kinds[i % 5];
    item.sized = dynamic_cast<Sized*>(item.named.get());
    item.change = i % 2 == 0 ? halve : square;
    item.ask = i % 3 == 0 ? &Named::number : &Named::twice;
    item.any = i % 2 == 0 ? decltype(item.any)(short{}) : 0L;
  }
  return world;
}

void calls(const hpvm::Device& device, const hpvm::DeviceProgram& program) {
  const World original = make_world();
  auto on_host = hpvm_do_snapshot(&original);
  const auto expected = on_host.view();
  hpvm::run_on_host(count, ask, on_host.buf);
  CHECK(expected->items[0].results[1] == 8003 && expected->items[0].results[4] == 622);

  auto snapshot = hpvm_do_snapshot(&original);
  const auto resident = test::ok(device.upload(snapshot));
  test::ok(program.launch("ask", count, resident));
  test::ok(program.launch("ask", count, snapshot));
  const auto downloaded = test::ok(hpvm::download(resident));
  for (const auto& result : {snapshot.view(), downloaded.view()}) {
    CHECK(result->shared.use_count() == 1);
    for (std::size_t i = 0; i < count; ++i) {
      const Item& item = result->items[i];
      CHECK(std::equal(item.results, item.results + 9, expected->items[i].results));
      CHECK(item.named->number() == expected->items[i].named->number() &&
            item.change == original.items[i].change);
    }
  }
}

void changes(const hpvm::DeviceProgram& program) {
  const World original = make_world();
  auto snapshot = hpvm_do_snapshot(&original);
  test::ok(program.launch("change", 1, snapshot, 0));
  {
    const auto view = snapshot.view();
    CHECK(view->items[0].change == square && view->items[1].change == halve &&
          view->kept.use_count() == 2);
  }
  CHECK(test::fails(program.launch("change", 1, snapshot, 1), ErrorCode::kernel_failed,
                    "calls through a pointer that is null"));
  CHECK(test::fails(program.launch("change", 1, snapshot, 2), ErrorCode::escaped_pointer,
                    "`World.missing`"));
  CHECK(test::fails(program.launch("change", 1, snapshot, 3), ErrorCode::kernel_failed,
                    "drops the last shared_ptr"));
  CHECK(test::fails(program.launch("change", 1, snapshot, 4), ErrorCode::vtable_pointer,
                    "World.absent"));
  CHECK(test::fails(program.launch("change", 1, snapshot, 5), ErrorCode::vtable_pointer,
                    "destroyed"));
  CHECK(snapshot.view()->items[0].named != nullptr);
}

void strangers(const hpvm::Device& device, const hpvm::DeviceProgram& program, const char* bundle) {
  World world = make_world();
  world.items[2].named = std::make_shared<Stranger>();
  auto snapshot = hpvm_do_snapshot(&world);
  const char* const named =
      "`World.items[].named` has a `Stranger`, a class that the bundle has not seen";
  CHECK(test::fails(program.launch("ask", count, snapshot), ErrorCode::vtable_pointer, named));
  CHECK(test::fails(device.upload(snapshot), ErrorCode::vtable_pointer, named));
  const auto accepted = test::ok(device.upload(snapshot, {true, false}));
  test::ok(program.launch("ask", 2, accepted));
  CHECK(test::fails(program.launch("ask", count, accepted), ErrorCode::kernel_failed,
                    "thread (2, 0, 0) has failed: virtuals.cc:"));

  // Before a bundle is loaded, only the launch can tell.
  const hpvm::Device fresh = test::ok(hpvm::Device::open(device.info().name));
  const auto early = test::ok(fresh.upload(snapshot));
  CHECK(test::fails(test::ok(fresh.load_file(bundle)).launch("ask", 1, early),
                    ErrorCode::vtable_pointer, named));
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const hpvm::Device device = test::ok(hpvm::Device::open_for(argv[1], argv[2]));
  const hpvm::DeviceProgram program = test::ok(device.load_file(argv[1]));
  calls(device, program);
  changes(program);
  strangers(device, program, argv[1]);
}
