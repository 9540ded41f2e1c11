// launch BUNDLE DEVICE: every kind of argument, and each way that a launch is refused.
#include "check.hpp"

#include <functional>
#include <memory>
#include <thread>
#include <unordered_set>
#include <vector>

using hpvm::ErrorCode;

struct Node {
  long value;
  Node* next;
};

struct Chain {
  std::vector<Node> nodes;
  Node* first;
};

struct Other {
  std::vector<Node> nodes;
  long first;
};

struct alignas(16) Settings {
  char tag;
  double scale;
  short steps[3];
};

namespace older {
struct alignas(16) Settings {
  short steps[3];
  double scale;
  char tag;
};
}  // namespace older

enum class Mode : unsigned char { off, on };

// Each is a name that OpenCL has, or that the image has twice.
HPVM_KERNEL void step(HpvmBuf* buf, long amount) {
  use_on_device<Chain>(buf)->nodes[hpvm::global_id()].value += amount;
  done_use_on_device(buf);
}

namespace {
__attribute__((noinline)) Chain& chain_of(HpvmBuf* buf) { return *use_on_device<Chain>(buf); }
}  // namespace

namespace links {
extern "C" HPVM_KERNEL void reverse(HpvmBuf* buf) noexcept {
  Chain& chain = chain_of(buf);
  const std::size_t index = hpvm::global_id();
  chain.nodes[index].next = index == 0 ? nullptr : &chain.nodes[index - 1];
  if (index == 0) {
    chain.first = &chain.nodes.back();
  }
  done_use_on_device(buf);
}
}  // namespace links

HPVM_KERNEL void point_across(HpvmBuf* from, HpvmBuf* to) {
  chain_of(from).nodes[0].value = -1;
  chain_of(from).first = chain_of(to).first;
}

HPVM_KERNEL void values(double* out, const float* in, bool flag, Mode mode, short small,
                        Settings settings, unsigned long large) {
  const std::size_t i = hpvm::global_id();
  out[i] += in[i] * settings.scale + (flag && mode == Mode::on ? small : 0) + settings.steps[2] +
            settings.tag + static_cast<double>(large >> 40);
}

HPVM_KERNEL void places(int* out, int* count) {
  using hpvm::global_id;
  using hpvm::global_size;
  const std::size_t index =
      (global_id(2) * global_size(1) + global_id(1)) * global_size(0) + global_id(0);
  out[index] = static_cast<int>(index);
  __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
}

namespace {

constexpr std::size_t length = 1009;

Chain make_chain() {
  Chain chain = {std::vector<Node>(length), nullptr};
  for (std::size_t i = 0; i < length; ++i) {
    chain.nodes[i] = {static_cast<long>(i), i + 1 < length ? &chain.nodes[i + 1] : nullptr};
  }
  chain.first = chain.nodes.data();
  return chain;
}

bool runs(const Chain& chain, long first, long change) {
  std::size_t count = 0;
  for (const Node* node = chain.first; node != nullptr && node->value == first; node = node->next) {
    first += change;
    ++count;
  }
  return count == length;
}

void snapshots(const hpvm::Device& device, const hpvm::DeviceProgram& program) {
  Chain original = make_chain();
  auto snapshot = hpvm_do_snapshot(&original);
  test::ok(program.launch("step", length, std::as_const(snapshot), 5L));
  CHECK(runs(*snapshot.view(), 0, 1));
  test::ok(program.launch("step", length, snapshot.buf, 5L));
  test::ok(program.launch("step", 0, snapshot, 5L));
  {
    auto view = snapshot.view();
    test::ok(program.launch("reverse", length, view));
    CHECK(runs(*view, length + 4, -1));
  }

  const auto resident = test::ok(device.upload(hpvm_do_snapshot(&original)));
  test::ok(program.launch("step", length, resident, 1L));
  test::ok(program.launch("step", length, resident, 2L));
  test::ok(hpvm::write_back(test::ok(hpvm::download(resident)), &original));
  CHECK(runs(original, 3, 1));

  std::thread threads[3];
  for (long i = 0; i < 3; ++i) {
    threads[i] = std::thread([&, i] {
      auto own = hpvm_do_snapshot(&original);
      test::ok(program.launch("step", length, own, i));
      CHECK(runs(*own.view(), 3 + i, 1));
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
}

void plain_arguments(const hpvm::DeviceProgram& program) {
  double out[2] = {0.5, 0.25};
  const float in[2] = {1, 2};
  test::ok(program.launch("values", 2, hpvm::host_array(out, 2), hpvm::host_array(in, 2), true,
                          Mode::on, short{-3}, Settings{1, 10, {0, 0, 100}}, 1000UL << 40));
  CHECK(out[0] == 1108.5 && out[1] == 1118.25);

  CHECK(test::fails(program.launch("values", 2, hpvm::host_array(out, 2), hpvm::host_array(in, 2),
                                   true, Mode::on, short{-3}, older::Settings{}, 1UL),
                    ErrorCode::invalid_argument, "argument 6 is struct32:"));

  std::vector<int> cells(7UL * 5 * 3 + 1, -1);
  int count = 0;
  test::ok(program.launch("places", {7, 5, 3}, hpvm::host_array(cells.data(), cells.size()),
                          hpvm::host_array(&count, 1)));
  CHECK(count == 105 && cells[0] == 0 && cells[104] == 104 && cells[105] == -1);
  CHECK(test::fails(program.launch("places", 1, hpvm::host_array(cells.data(), 2),
                                   hpvm::host_array(&cells[1], 1)),
                    ErrorCode::invalid_argument, "argument 2: it overlaps another"));
}

void refusals(const hpvm::Device& device, const hpvm::DeviceProgram& program) {
  const Chain original = make_chain();
  auto snapshot = hpvm_do_snapshot(&original);
  const auto invalid = ErrorCode::invalid_argument;
  CHECK(test::fails(program.launch("stop", 1, snapshot), invalid,
                    "no such kernel; choose among step, reverse"));
  CHECK(test::fails(program.launch("step", 1, snapshot), invalid, "takes 2 arguments, and got 1"));
  CHECK(test::fails(program.launch("step", 1, snapshot, 1.0), invalid,
                    "argument 2 is f64, and its parameter is i64"));
  CHECK(test::fails(program.launch("step", 1, 1L, 1L), invalid,
                    "argument 1 is i64, and its parameter is snapshot"));
  CHECK(test::fails(program.launch("step", 1, hpvm::Snapshot<Chain>(), 1L), invalid,
                    "the snapshot is empty"));
  CHECK(test::fails(hpvm::DeviceProgram().launch("step", 1), invalid, "the program is empty"));

  // It has the size of a Chain, and the kernel's helper is not inlined on the host.
  const Other other = {std::vector<Node>(2), 3};
  const auto resident = test::ok(device.upload(hpvm_do_snapshot(&other)));
  CHECK(test::fails(
      program.launch("point_across", 64, snapshot, resident), ErrorCode::wrong_type,
      "argument 2: wrong type: the snapshot holds `Other`, not this program's `Chain`"));
  const auto back = test::ok(hpvm::download(resident));
  CHECK(back.view()->first == 3);

  const auto second = hpvm_do_snapshot(&original);
  CHECK(test::fails(program.launch("point_across", 1, snapshot, second), ErrorCode::escaped_pointer,
                    "has left the buffer"));
  CHECK(test::same_bytes(snapshot.buf, second.buf));
  test::ok(program.launch("point_across", 1, snapshot, snapshot));
  CHECK(snapshot.view()->nodes[0].value == -1);
}

struct Shape {
  virtual ~Shape() = default;
};
struct Circle : Shape {
  float radius = 2;
};
struct Layer {
  long depth = 0;
  std::vector<std::unique_ptr<Shape>> shapes;
  const long* outside = nullptr;
  void (*draw)() = nullptr;
};
struct Drawing {
  std::unique_ptr<Layer> top = std::make_unique<Layer>();
};

void clear() {}

void pointers_of_the_host(const hpvm::Device& device) {
  Drawing drawing;
  drawing.top->shapes.push_back(std::make_unique<Circle>());
  const auto with_vtable = hpvm_do_snapshot(&drawing);
  CHECK(test::fails(device.upload(with_vtable), ErrorCode::vtable_pointer,
                    "`Drawing.top->shapes[]` has a `Circle`"));
  const auto view = with_vtable.view();
  const auto back = test::ok(hpvm::download(test::ok(device.upload(view, {true, false}))));
  CHECK(dynamic_cast<Circle&>(*back.view()->top->shapes[0]).radius == 2);

  const long local = 0;
  drawing.top->shapes.clear();
  drawing.top->outside = &local;
  const auto untracked = hpvm_do_snapshot(&drawing);
  CHECK(test::fails(device.upload(untracked, {true, false}), ErrorCode::untracked_pointer,
                    "`Drawing.top->outside` is an untracked pointer"));
  const auto kept = test::ok(hpvm::download(test::ok(device.upload(untracked, {false, true}))));
  CHECK(kept.view()->top->outside == &local);

  drawing.top->outside = nullptr;
  drawing.top->draw = [] {};
  CHECK(test::fails(device.upload(hpvm_do_snapshot(&drawing)), ErrorCode::untracked_pointer,
                    "`Drawing.top->draw`"));
  drawing.top->draw = clear;
  CHECK(test::fails(device.upload(hpvm_do_snapshot(&drawing)), ErrorCode::untracked_pointer,
                    "`Drawing.top->draw`"));
}

struct Button {
  std::function<void()> press = clear;
};
struct Marks {
  long cells[8] = {};
  std::unordered_set<const long*> chosen = {&cells[1], &cells[5]};
};

void objects_that_only_a_host_can_mend(const hpvm::Device& device) {
  const Button button;
  CHECK(test::fails(device.upload(hpvm_do_snapshot(&button), {true, true}), ErrorCode::unsupported,
                    "`Button.press` is a `std::function"));
  const Marks marks;
  CHECK(test::fails(device.upload(hpvm_do_snapshot(&marks)), ErrorCode::unsupported,
                    "`Marks.chosen`"));
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const hpvm::Device device = test::ok(hpvm::Device::open(argv[2]));
  const hpvm::DeviceProgram program = test::ok(device.load_file(argv[1]));
  snapshots(device, program);
  plain_arguments(program);
  refusals(device, program);
  pointers_of_the_host(device);
  objects_that_only_a_host_can_mend(device);
}
