// language BUNDLE DEVICE: recursion, constants, templates and atomics give what they give on the
// host.
#include "check.hpp"

#include <alloca.h>

#include <array>
#include <atomic>
#include <cmath>
#include <memory>
#include <random>
#include <vector>

struct Triple {
  Triple() : e{0, 0, 0} {}
  Triple(float x, float y, float z) : e{x, y, z} {}
  float e[3];
};

struct Range {
  Range(double from, double to) : low(from), high(to) {}
  static const Range unit;
  double low, high;
};

std::array<int, 40> squares() {
  std::array<int, 40> all = {};
  for (std::size_t i = 0; i < all.size(); ++i) {
    all[i] = static_cast<int>(i * i);
  }
  return all;
}

// NOLINTBEGIN(bugprone-throwing-static-initialization)
const double pi = 4 * std::atan(1.0);
const Range Range::unit = Range(-pi, pi);
inline const Triple up(0, 1, std::sqrt(4.0F));
const std::array<int, 40> table = squares();
// NOLINTEND(bugprone-throwing-static-initialization)
const char* const names[] = {"none", "one", "several"};

long constants(std::size_t i) {
  static const Triple corner(5, 6, up.e[2]);
  const Triple zero;
  const char own[] = {'x', 'y', 'z'};
  const char* text = i % 4 == 3 ? own : names[i % 4];
  return table[i % 40] + static_cast<long>(100 * Range::unit.high) +
         static_cast<long>(corner.e[i % 3] + up.e[i % 3] + zero.e[i % 3]) + text[2];
}

struct Node {
  long value;
  std::unique_ptr<Node> left, right;
};

struct Path {
  const Path* outer;
  long value;
  long more[3];
};

long weigh(const Node* node, Path path);

// Each frame has an address that the deeper ones follow.
long sides(const Node& node, const Path* outer) {
  const Path own = {outer, node.value, {1, 2, 3}};
  return 3 * weigh(node.left.get(), own) - weigh(node.right.get(), own);
}

long weigh(const Node* node, Path path) {
  if (node != nullptr) {
    path.value += path.more[node->value % 3];
    return sides(*node, &path) % 1000003;
  }
  long sum = 0;
  for (const Path* step = &path; step != nullptr; step = step->outer) {
    sum += step->value;
  }
  return sum;
}

// The arguments change places, and a loop has the call.
double ways(int first, int second, int depth) {
  double sum = first;
  for (int i = 0; i < depth; ++i) {
    sum = sum / 2 + ways(second, first + i, i);
  }
  return sum;
}

long length(long steps, long so_far) {
  return steps == 0 ? so_far : length(steps - 1, so_far ^ steps);
}

long grown(long count) {
  auto* numbers = static_cast<long*>(alloca(static_cast<std::size_t>(count) * sizeof(long)));
  for (long i = 0; i < count; ++i) {
    numbers[i] = i * count;
  }
  return count == 1 ? 1 : grown(count - 1) * 3 + numbers[count / 2];
}

struct World {
  std::unique_ptr<Node> tree;
  std::vector<std::array<long, 6>> results;
  int count = 0;
  float total = 0;
  std::atomic<int> highest = 0;
};

HPVM_KERNEL void compute(HpvmBuf* buf) {
  World& world = *use_on_device<World>(buf);
  const std::size_t i = hpvm::global_id();
  const auto own = static_cast<int>(i);
  std::minstd_rand random(static_cast<unsigned>(i + 1));
  world.results[i] = {constants(i),
                      weigh(world.tree.get(), {nullptr, own, {4, 5, 6}}),
                      static_cast<long>(ways(own, 2, own % 6) * 64),
                      length(own == 0 ? 20000 : 2, own),
                      grown(1 + own % 9),
                      std::uniform_int_distribution<long>(0, 1L << (own % 40))(random)};
  float part = 0;
#pragma omp parallel for reduction(+ : part)
  for (int step = 0; step < 4; ++step) {
    part += 0.25F;
  }
#pragma omp atomic
  world.count += 1;
#pragma omp atomic
  world.total += part;
  for (int seen = world.highest; seen < own && !world.highest.compare_exchange_weak(seen, own);) {
  }
  done_use_on_device(buf);
}

namespace numbers {

template <class T, unsigned Factor>
HPVM_KERNEL void scale(T* all) {
  all[hpvm::global_id()] *= Factor;
}
template void scale<float, 2>(float*);
template void scale<unsigned short, 3>(unsigned short*);

}  // namespace numbers

namespace {

std::unique_ptr<Node> tree_of(long depth, long value) {
  if (depth == 0) {
    return nullptr;
  }
  return std::make_unique<Node>(
      Node{value, tree_of(depth - 1, value * 2), tree_of(depth / 2, value * 2 + 1)});
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const hpvm::DeviceProgram program =
      test::ok(test::ok(hpvm::Device::open_for(argv[1], argv[2])).load_file(argv[1]));
  constexpr int count = 1009;
  World world;
  world.tree = tree_of(9, 1);
  world.results.resize(count);
  auto on_host = hpvm_do_snapshot(&world);
  auto on_device = hpvm_do_snapshot(&world);
  const auto expected = on_host.view();
  hpvm::run_on_host(count, compute, on_host.buf);
  test::ok(program.launch("compute", count, on_device));
  const auto result = on_device.view();
  for (std::size_t part = 0; part < 6; ++part) {
    for (std::size_t i = 0; i < count; ++i) {
      if (result->results[i][part] != expected->results[i][part]) {
        std::fprintf(stderr, "result %zu of thread %zu differs\n", part, i);
        return 1;
      }
    }
  }
  CHECK(result->results[2][0] == 4 + 314 + 4 + 'v');
  CHECK(result->count == count && result->total == count && result->highest == count - 1);

  float real[] = {1, 2};
  unsigned short whole[] = {1, 2};
  test::ok(program.launch("scale<float, 2>", 2, hpvm::host_array(real, 2)));
  test::ok(program.launch("scale<unsigned short,3>", 2, hpvm::host_array(whole, 2)));
  CHECK(real[1] == 4 && whole[1] == 6);
  CHECK(test::fails(program.launch("scale", 2, hpvm::host_array(real, 2)),
                    hpvm::ErrorCode::invalid_argument,
                    "choose among compute, scale<float, 2U>, scale<unsigned short, 3U>"));
}
