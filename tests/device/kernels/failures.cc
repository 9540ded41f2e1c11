// failures BUNDLE DEVICE: what would end a program ends a launch, and the device stays usable.
#include "check.hpp"

#include <cassert>
#include <cstdio>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

using hpvm::ErrorCode;

struct World {
  std::vector<int> numbers = {1, 2, 3};
  std::map<int, int> squares = {{2, 4}};
  std::optional<int> limit;
  std::string name = "a name that lies outside its string";
  int result = 0;
};

long depth(const int* numbers, long n) {
  return n == 0 ? 0 : 1 + depth(numbers, n - 1) * numbers[0] % 1000000;
}
constexpr int depth_line = __LINE__ - 2;

__attribute__((noinline)) int checked(int x) {
  if (x < 0) {
    throw std::domain_error("below zero: " + std::to_string(x));
  }
  return x;
}
constexpr int throw_line = __LINE__ - 4;

constexpr int first_line = __LINE__ + 6;
HPVM_KERNEL void attempt(HpvmBuf* buf, int way, int x) {
  World& world = *use_on_device<World>(buf);
  world.numbers[1] = 20;
  // clang-format off
  switch (hpvm::global_id() == 5 ? way : -1) {
    case 0: world.result = world.numbers.at(static_cast<std::size_t>(x)); break;
    case 1: world.result = world.numbers.at(static_cast<std::size_t>(x) + 1); break;
    case 2: world.result = world.squares.at(x); break;
    case 3: world.result = world.limit.value(); break;  // NOLINT(bugprone-unchecked-optional-access)
    case 4: assert(x < 3 && "small"); break;
    case 5: std::abort();
    case 6: world.result = checked(-x); break;
    case 7: world.result = static_cast<int>(depth(world.numbers.data(), x)); break;
    default: break;
  }
  // clang-format on
  done_use_on_device(buf);
}

// The others wait for the thread that fails, and would then use what it has not written.
HPVM_KERNEL void together(int* sums, int bad) {
  HPVM_GROUP_SHARED int* places[64];
  for (int round = 0; round < 3; ++round) {
    const auto own = static_cast<int>(hpvm::global_id());
    places[hpvm::local_id()] = sums + checked(own == bad && round == 1 ? -1 : own);
    hpvm::barrier();
    *places[63 - hpvm::local_id()] += round + 1;
    hpvm::barrier();
    places[hpvm::local_id()] = nullptr;
  }
}

HPVM_KERNEL void count_up(int* count, int bad) {
  *count = checked(*count == bad ? -1 : *count) + 1;
}

HPVM_KERNEL void print(HpvmBuf* buf, int lines) {
  const World& world = *use_on_device<World>(buf);
  const char own[] = {'a', static_cast<char>('a' + lines), 'c'};
  for (int line = 0; line < lines; ++line) {
    std::printf("%d%% %5.2f|%-4s|%.*s|%zu %lld %hhu %c %#x\n", -line, 2.5F, "ab", 2, own,
                world.numbers.size(), -(1LL << 40), static_cast<unsigned char>(200), 'z', 255U);
  }
  std::puts(world.name.c_str());
  std::fprintf(stderr, "to stderr\n");
}

namespace {

std::string at(int line, const char* rest) { return "failures.cc:" + std::to_string(line) + rest; }

void causes(const hpvm::DeviceProgram& program) {
  const World world;
  auto snapshot = hpvm_do_snapshot(&world);
  const std::string expected[] = {
      "kernel \"attempt\": thread (5, 0, 0) has failed: " +
          at(first_line, ", in `at`: it throws std::out_of_range"),
      at(first_line + 1, ", in `at`: it throws std::out_of_range"),
      at(first_line + 2, ", in `at`: it throws std::out_of_range"),
      at(first_line + 3, ", in `value`: it throws std::bad_optional_access"),
      at(first_line + 4, ": the assertion `x < 3 && \"small\"` has failed"),
      at(first_line + 5, ": it calls `abort`"),
      at(throw_line, ": it throws std::domain_error (\"below zero: \")"),
      at(depth_line, ": its stack of 32768 bytes has overflowed")};
  for (int way = 0; way < 8; ++way) {
    CHECK(test::fails(program.launch("attempt", 100, snapshot, way, 1000000),
                      ErrorCode::kernel_failed, expected[way].c_str()));
    CHECK(snapshot.view()->numbers[1] == 2);
  }
  test::ok(program.launch("attempt", 100, snapshot, 7, 1000));
  CHECK(snapshot.view()->result == 1000);
}

void in_groups(const hpvm::DeviceProgram& program) {
  std::vector<int> sums(256);
  const auto size = hpvm::LaunchSize(256).in_groups_of(64);
  for (const int bad : {0, 70, 255}) {
    CHECK(test::fails(program.launch("together", size, hpvm::host_array(sums.data(), 256), bad),
                      ErrorCode::kernel_failed,
                      ("thread (" + std::to_string(bad) + ", 0, 0) has failed").c_str()));
  }
  test::ok(program.launch("together", size, hpvm::host_array(sums.data(), 256), -1));
  CHECK(sums == std::vector<int>(256, 6));
}

void without_waiting(const hpvm::Device& device, const hpvm::DeviceProgram& program) {
  const auto count = test::ok(device.array<int>(1));
  for (int step = 0; step < 5; ++step) {
    test::ok(program.start("count_up", 1, count, step == 2 ? 2 : -1));
  }
  int result = 0;
  CHECK(test::fails(count.read(&result, 1), ErrorCode::kernel_failed,
                    "kernel \"count_up\", started as 3 of 5: thread (0, 0, 0)"));
  test::ok(program.start("count_up", 1, count, -1));
  test::ok(count.read(&result, 1));
  CHECK(result == 3);
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const hpvm::Device device = test::ok(hpvm::Device::open_for(argv[1], argv[2]));
  const hpvm::DeviceProgram program = test::ok(device.load_file(argv[1]));
  causes(program);
  in_groups(program);
  without_waiting(device, program);
  const World world;
  std::puts("before");
  test::ok(program.launch("print", 1, hpvm_do_snapshot(&world), 2));
  std::puts("after");
}
