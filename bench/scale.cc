// How snapshots scale: to ten times the size, to two threads, and beside a large heap.
#include <hpvm_dclib.hpp>
#include <thread>

#include "timing.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

template <class T>
const T* write_and_open(hpvm::Snapshot<T>& snapshot, const T& original) {
  require(static_cast<bool>(hpvm::snapshot_into(snapshot, &original)), "scale", "no snapshot");
  return use_on_device<T>(snapshot.buf);
}

template <class T>
void write_and_open(Best& best, hpvm::Snapshot<T>& snapshot, const T& original, Digest expected) {
  const T* root = nullptr;
  best.time([&] { root = write_and_open(snapshot, original); });
  require(digest(*root) == expected, "scale", "the snapshot differs");
  done_use_on_device(snapshot.buf);
}

// Of a first snapshot, on a thread that has no working memory yet, in units of its size.
template <class T>
double peak_of(const T& original) {
  double peak = 0;
  std::thread([&] {
    malloc_trim(0);
    const double before = resident("VmRSS:");
    reset_peak();
    const auto snapshot = hpvm_do_snapshot(&original);
    peak = (resident("VmHWM:") - before) / static_cast<double>(snapshot.buf->total_size());
  }).join();
  return peak;
}

template <class T>
void measure(const char* workload, std::size_t scale, const T& original) {
  const Digest expected = digest(original);
  const double peak = peak_of(original);
  hpvm::Snapshot<T> alone = hpvm_do_snapshot(&original);
  hpvm::Snapshot<T> shared;
  const std::size_t size = alone.buf->total_size();
  std::vector<char> copy(size, 1);
  Best one;
  Best two;
  Best both;
  Best copying;
  for (std::size_t round = 0; round < (scale == 1 ? 15 : 5); ++round) {
    write_and_open(one, alone, original, expected);
    hpvm::set_threads(2);
    write_and_open(two, shared, original, expected);
    hpvm::set_threads(1);
    require(shared.buf->total_size() == size && std::memcmp(alone.buf, shared.buf, size) == 0,
            workload, "two threads give other bytes");
    // Two snapshots that share nothing show what the machine's second processor is worth.
    both.time([&] {
      std::thread other([&] { write_and_open(shared, original); });
      write_and_open(alone, original);
      other.join();
    });
    done_use_on_device(alone.buf);
    done_use_on_device(shared.buf);
    copying.time([&] { std::memcpy(copy.data(), alone.buf, size); });
    require(copy.back() == 0, workload, "memcpy has not copied");
  }
  const double megabytes = static_cast<double>(size) / 1e6;
  std::printf("%-8s %4zux %8.1f %9.1f %9.3f %9.3f %8.2fx %8.2fx %8.2fx\n", workload, scale,
              megabytes, one.milliseconds(), one.milliseconds() / megabytes,
              copying.milliseconds() / megabytes, one.milliseconds() / two.milliseconds(),
              2 * one.milliseconds() / both.milliseconds(), peak);
  std::fflush(stdout);
}

double small_nanoseconds() {
  const Graph graph = {{hpvm_new<Vertex>(), hpvm_new<Vertex>()}};
  graph.vertices[0]->edges = graph.vertices[1]->edges = graph.vertices;
  hpvm::Snapshot<Graph> snapshot;
  Best best;
  for (int round = 0; round < 500; ++round) {
    best.time([&] {
      for (int i = 0; i < 1000; ++i) {
        require(static_cast<bool>(hpvm::snapshot_into(snapshot, &graph)), "scale", "no snapshot");
      }
    });
  }
  require(digest(*snapshot.view()) == digest(graph), "scale", "the small graph differs");
  return best.milliseconds() * 1000;
}

// Four million small blocks, and large ones whose pages are never touched.
void beside_a_large_heap() {
  const double alone = small_nanoseconds();
  for (int i = 0; i < 4000000; ++i) {
    require(hpvm_malloc(i % 400 == 0 ? 1000000 : 16) != nullptr, "scale", "no memory");
  }
  std::printf(
      "\nA graph of two vertices takes %.0f ns, and %.0f ns with 10 GB on the tracked heap.\n",
      alone, small_nanoseconds());
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  std::printf("\n%-8s %5s %8s %9s %9s %9s %9s %9s %9s\n", "scale", "", "MB", "ms", "ms/MB",
              "memcpy's", "2 threads", "2 at once", "peak");
  const auto at_both_scales = [](const char* workload, auto make) {
    for (const std::size_t scale : {1U, 10U}) {
      const auto original = make(scale);
      measure(workload, scale, original);
      if constexpr (std::is_same_v<decltype(original), const Graph>) {
        std::for_each(original.vertices.begin(), original.vertices.end(), hpvm_delete<Vertex>);
      }
    }
  };
  // The tree comes last, since freeing it shuffles what malloc gives next.
  at_both_scales("dense", make_dense);
  at_both_scales("records", make_records);
  at_both_scales("graph", make_graph<Vertex*>);
  at_both_scales("map", make_map);
  at_both_scales("tree", make_tree);
  beside_a_large_heap();
}
