// The tracked heap beside glibc's. Each run has a process of its own, and so a new heap.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <hpvm_dclib.hpp>
#include <random>
#include <thread>
#include <vector>

#include "timing.hpp"

namespace {

struct Heap {
  void* (*allocate)(std::size_t);
  void (*release)(void*);
};

// Mostly small, as a program's are.
std::vector<std::uint32_t> make_sizes(std::size_t count, unsigned largest_bits) {
  std::mt19937 random(1);
  std::vector<std::uint32_t> sizes(count);
  for (std::uint32_t& size : sizes) {
    const unsigned bits =
        4 + std::min(random() % (largest_bits - 3), random() % (largest_bits - 3));
    size = 1 + random() % (1U << bits);
  }
  return sizes;
}

void* make(Heap heap, std::size_t size) {
  auto* block = static_cast<char*>(heap.allocate(size));
  for (std::size_t at = 0; at < size; at += 4096) {
    block[at] = 1;
  }
  block[size - 1] = 1;
  return block;
}

// Replaces random ones of `live` blocks.
void churn(Heap heap, const std::vector<std::uint32_t>& sizes, std::size_t live) {
  std::vector<void*> blocks(live);
  std::uint64_t state = 1;
  for (const std::uint32_t size : sizes) {
    state = state * 6364136223846793005U + 1;
    void*& block = blocks[(state >> 32) * live >> 32];
    heap.release(block);
    block = make(heap, size);
  }
  std::for_each(blocks.begin(), blocks.end(), heap.release);
}

void build_and_destroy(Heap heap, const std::vector<std::uint32_t>& sizes) {
  std::vector<void*> blocks(sizes.size());
  std::transform(sizes.begin(), sizes.end(), blocks.begin(),
                 [&](auto size) { return make(heap, size); });
  std::for_each(blocks.begin(), blocks.end(), heap.release);
}

// One thread allocates, and another frees.
void hand_over(Heap heap, const std::vector<std::uint32_t>& sizes) {
  constexpr std::size_t batch = 1000;
  constexpr std::size_t in_flight = 100;
  std::vector<void*> ring(batch * in_flight);
  std::atomic<std::size_t> made = 0;
  std::atomic<std::size_t> freed = 0;
  std::thread consumer([&] {
    for (std::size_t round = 0; round < sizes.size() / batch; freed = ++round) {
      while (made < std::min(round + in_flight / 2, sizes.size() / batch)) {
        std::this_thread::yield();
      }
      std::for_each_n(&ring[round % in_flight * batch], batch, heap.release);
    }
  });
  for (std::size_t round = 0; round < sizes.size() / batch; made = ++round) {
    while (round - freed == in_flight) {
      std::this_thread::yield();
    }
    for (std::size_t i = 0; i < batch; ++i) {
      ring[round % in_flight * batch + i] = make(heap, sizes[round * batch + i]);
    }
  }
  consumer.join();
}

struct Cost {
  double milliseconds, bytes;
};

template <class Work>
Cost cost_of(Work work) {
  int ends[2] = {};
  bench::require(pipe(ends) == 0, "heap", "no pipe");
  Cost cost = {};
  if (fork() == 0) {
    const double before = bench::resident("VmRSS:");
    bench::reset_peak();
    cost = {bench::milliseconds_of(work), bench::resident("VmHWM:") - before};
    _exit(write(ends[1], &cost, sizeof cost) == sizeof cost ? 0 : 1);
  }
  close(ends[1]);
  bench::require(read(ends[0], &cost, sizeof cost) == sizeof cost, "heap", "a run has failed");
  close(ends[0]);
  wait(nullptr);
  return cost;
}

template <class Work>
void compare(const char* name, Work work) {
  const Heap heaps[] = {{hpvm_malloc, hpvm_free}, {std::malloc, std::free}};
  bench::Best times[2];
  bench::Best bytes[2];
  for (int round = 0; round < 10; ++round) {
    const Cost cost = cost_of([&] { work(heaps[round % 2]); });
    times[round % 2].add(cost.milliseconds);
    bytes[round % 2].add(cost.bytes / 1e6);
  }
  const auto ratio = [](const bench::Best* pair) {
    return pair[0].milliseconds() / pair[1].milliseconds();
  };
  std::printf("%-34s %9.1f %9.1f %6.2fx %9.1f %9.1f %6.2fx\n", name, times[0].milliseconds(),
              times[1].milliseconds(), ratio(times), bytes[0].milliseconds(),
              bytes[1].milliseconds(), ratio(bytes));
  std::fflush(stdout);
}

}  // namespace

int main() {
  const auto small = make_sizes(4000000, 9);
  const auto mixed = make_sizes(500000, 18);
  std::printf("\n%-34s %9s %9s %7s %9s %9s %7s\n", "heap", "dclib ms", "glibc ms", "ratio",
              "dclib MB", "glibc MB", "ratio");
  compare("churn, 100 live", [&](Heap heap) { churn(heap, small, 100); });
  compare("churn, 200,000 live", [&](Heap heap) { churn(heap, small, 200000); });
  compare("churn, up to 256 KiB", [&](Heap heap) { churn(heap, mixed, 20000); });
  compare("build and destroy", [&](Heap heap) { build_and_destroy(heap, small); });
  compare("churn on two threads", [&](Heap heap) {
    std::thread other([&] { churn(heap, small, 200000); });
    churn(heap, small, 200000);
    other.join();
  });
  compare("freed by another thread", [&](Heap heap) { hand_over(heap, small); });
}
