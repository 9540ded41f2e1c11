// groups BUNDLE DEVICE: groups, their shared memory, barriers and reductions, as on the host.
#include "check.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

using hpvm::ErrorCode;
using hpvm::LaunchSize;

constexpr std::size_t side = 8;

struct Image {
  std::vector<int> cells;
};

int larger(const int& a, const int& b) { return std::max(a, b); }

// Transposes each tile, and adds the tile's largest cell and the group's place.
HPVM_KERNEL void transpose(HpvmBuf* buf) {
  HPVM_GROUP_SHARED int tile[side][side];
  HPVM_GROUP_SHARED int largest;
  const std::size_t x = hpvm::local_id(0);
  const std::size_t y = hpvm::local_id(1);
  int& cell = use_on_device<Image>(buf)
                  ->cells[hpvm::global_id(1) * hpvm::global_size(0) + hpvm::global_id(0)];
  tile[y][x] = cell;
  if (x + y == 0) {
    largest = 0;
  }
  hpvm::barrier();
  __atomic_fetch_add(&largest, tile[y][x] % 2, __ATOMIC_RELAXED);
  hpvm::barrier();
  cell = larger(tile[x][y], cell) + largest +
         static_cast<int>(hpvm::group_id(1) * hpvm::local_size(0) + hpvm::group_id(0));
}

struct Extremes {
  float low, high;
};

HPVM_KERNEL void reduce(const float* in, float* out) {
  const float own = in[hpvm::global_id()];
  const float sum = hpvm::group_sum(own);
  const float again = hpvm::group_sum(sum * own);
  const Extremes all = hpvm::group_reduce(Extremes{own, own}, [](Extremes a, Extremes b) {
    return Extremes{std::min(a.low, b.low), std::max(a.high, b.high)};
  });
  out[hpvm::global_id()] = again + all.high - all.low;
}

// Only some threads take the branch after the last barrier.
HPVM_KERNEL void guarded(HpvmBuf* buf) {
  std::vector<int>& cells = use_on_device<Image>(buf)->cells;
  const int count = hpvm::group_sum(1);
  if (hpvm::global_id() < cells.size()) {
    cells[hpvm::global_id()] += count;
  }
}

HPVM_KERNEL void leaves_early(int* all, unsigned count) {
  if (hpvm::global_id() >= count) {
    return;
  }
  all[hpvm::global_id()] = hpvm::group_sum(1);
}

HPVM_KERNEL void mark(int* all) { all[hpvm::global_id()] = static_cast<int>(hpvm::global_size()); }

namespace {

void tiles(const hpvm::DeviceProgram& program) {
  Image image = {std::vector<int>(32UL * 24)};
  std::iota(image.cells.begin(), image.cells.end(), 0);
  auto on_host = hpvm_do_snapshot(&image);
  auto on_device = hpvm_do_snapshot(&image);
  const auto expected = on_host.view();
  const LaunchSize size = LaunchSize(32, 24).in_groups_of(side, side);
  hpvm::run_on_host(size, transpose, on_host.buf);
  test::ok(program.launch("transpose", size, on_device));
  CHECK(on_device.view()->cells == expected->cells && expected->cells[9] == 40 + 32 + 1);

  const auto invalid = ErrorCode::invalid_argument;
  CHECK(test::fails(program.launch("transpose", {32, 24}, on_device), invalid, "in_groups_of"));
  CHECK(test::fails(
      program.launch("transpose", LaunchSize(30, 24).in_groups_of(side, side), on_device), invalid,
      "launch [32, 24, 1]"));
  CHECK(test::fails(program.launch("transpose", size.in_groups_of(64, 64), on_device), invalid,
                    "1 to 1024 threads"));
  const std::vector<int> other(1);
  CHECK(test::fails(program.launch("transpose", size, hpvm_do_snapshot(&other)),
                    ErrorCode::wrong_type, "not this program's `Image`"));
}

void reductions(const hpvm::DeviceProgram& program) {
  constexpr std::size_t count = 1200;
  std::vector<float> in(count);
  for (std::size_t i = 0; i < count; ++i) {
    in[i] = 1 / static_cast<float>(i % 97 + 1);
  }
  for (const std::size_t group : {5UL, 600UL}) {
    std::vector<float> on_host(count);
    std::vector<float> on_device(count);
    const LaunchSize size = LaunchSize(count).in_groups_of(group);
    hpvm::run_on_host(size, reduce, in.data(), on_host.data());
    test::ok(program.launch("reduce", size, hpvm::host_array(std::as_const(in).data(), count),
                            hpvm::host_array(on_device.data(), count)));
    const float sum = std::accumulate(in.data(), in.data() + group, 0.0F);
    CHECK(on_device == on_host &&
          std::abs(on_host[0] / (sum * sum + 1 - *std::min_element(in.data(), in.data() + group)) -
                   1) < 1e-5F);
  }
}

void guards(const hpvm::DeviceProgram& program) {
  const LaunchSize size = LaunchSize(128).in_groups_of(64);
  const Image image = {std::vector<int>(104)};
  auto snapshot = hpvm_do_snapshot(&image);
  test::ok(program.launch("guarded", size, snapshot));
  CHECK(snapshot.view()->cells == std::vector<int>(104, 64));
  int all[128] = {};
  CHECK(test::fails(program.launch("leaves_early", size, hpvm::host_array(all, 128), 104U),
                    ErrorCode::kernel_failed, "have not all reached the same barrier"));
  test::ok(program.launch("leaves_early", size, hpvm::host_array(all, 128), 64U));
  CHECK(all[63] == 64 && all[64] == 0);
}

// A kernel that cannot see its groups may have a last one that is not full.
void partial_groups(const hpvm::DeviceProgram& program) {
  std::vector<int> all(128);
  test::ok(program.launch("mark", LaunchSize(101).in_groups_of(64),
                          hpvm::host_array(all.data(), all.size())));
  CHECK(all[0] == 101 && all[100] == 101 && all[101] == 0);
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const hpvm::DeviceProgram program =
      test::ok(test::ok(hpvm::Device::open_for(argv[1], argv[2])).load_file(argv[1]));
  tiles(program);
  reductions(program);
  guards(program);
  partial_groups(program);
}
