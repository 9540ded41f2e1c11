// compare CHART [WORKLOAD...]: snapshots beside memcpy and four serializers.
#include <hpvm_dclib.hpp>
#include <set>

#include "chart.hpp"
#include "contender.hpp"
#include "timing.hpp"

namespace bench {
namespace {

template <class T>
class Dclib : public Contender {
 public:
  explicit Dclib(const T& original) : original_(original) {}

  void write() override {
    require(static_cast<bool>(hpvm::snapshot_into(snapshot_, &original_)), "dclib", "no snapshot");
  }
  void open() override { root_ = use_on_device<T>(snapshot_.buf); }
  Digest read() const override { return digest(*root_); }
  void close() override { done_use_on_device(snapshot_.buf); }
  std::size_t size() const override { return snapshot_.buf->total_size(); }

 private:
  const T& original_;
  hpvm::Snapshot<T> snapshot_;
  const T* root_ = nullptr;
};

// It copies as many bytes as the snapshot has. Its digest is the workload's if they have arrived.
class Memcpy : public Contender {
 public:
  Memcpy(std::size_t size, Digest digest) : from_(size, 1), to_(size), digest_(digest) {}

  void write() override { std::memcpy(to_.data(), from_.data(), to_.size()); }
  void open() override {}
  Digest read() const override { return to_ == from_ ? digest_ : 0; }
  void close() override {}
  std::size_t size() const override { return to_.size(); }

 private:
  std::vector<char> from_, to_;
  Digest digest_;
};

struct Runner {
  const char* name;
  Entry entry;
  Best total = {}, open = {}, read = {};
};

// A small message is timed by the thousand, so its milliseconds are microseconds for each.
template <class T>
constexpr int batch = std::is_same_v<T, Small> ? 1000 : 1;

template <class T, class Work>
void time_batch(Best& best, Work work) {
  best.time([&] {
    for (int i = 0; i < batch<T>; ++i) {
      work();
    }
  });
}

template <class T>
void run_round(Runner& runner, Digest expected) {
  Contender& own = *runner.entry;
  const double writing = milliseconds_of([&] { own.write(); });
  const double opening = milliseconds_of([&] { own.open(); });
  time_batch<T>(runner.read,
                [&] { require(own.read() == expected, runner.name, "its copy differs"); });
  own.close();
  if constexpr (batch<T> == 1) {
    runner.total.add(writing + opening);
    runner.open.add(opening);
  } else {
    time_batch<T>(runner.total, [&] {
      own.write();
      own.open();
      own.close();
    });
  }
  settle();
}

template <class T>
void dispose(T* graph) {
  if constexpr (std::is_same_v<T, Graph>) {
    std::for_each(graph->vertices.begin(), graph->vertices.end(), hpvm_delete<Vertex>);
  }
  delete graph;
}

// What only dclib does, and the reading of the original.
template <class T>
struct Extras {
  Best original, first, validated, restore;

  void run_round(const T& graph, Digest expected) {
    time_batch<T>(original, [&] {
      const T* volatile opaque = &graph;
      require(digest(*opaque) == expected, "the original", "it has changed");
    });
    hpvm::Snapshot<T> snapshot;
    time_batch<T>(first, [&] {
      snapshot = hpvm_do_snapshot(&graph);
      use_on_device<T>(snapshot.buf);
    });
    done_use_on_device(snapshot.buf);
    hpvm::View<T> view;
    time_batch<T>(validated, [&] {
      view = {};
      view = *hpvm::open<T>(snapshot.buf, snapshot.buf->total_size());
    });
    require(digest(*view) == expected, "open", "the view differs");
    view = {};
    T* restored = nullptr;
    time_batch<T>(restore, [&] {
      delete restored;
      restored = *hpvm::restore(snapshot);
    });
    require(digest(*restored) == expected, "restore", "the graph differs");
    dispose(restored);
    settle();
  }
};

template <class T>
Entry with_dclib(const T& original) {
  return std::make_unique<Dclib<T>>(original);
}

// `others` are further runners, which are left out of the chart.
template <class T>
Panel compare(const char* workload, const T& original, int rounds,
              std::vector<Runner> others = {}) {
  const Digest expected = digest(original);
  std::vector<Runner> runners;
  runners.push_back({"dclib", with_dclib(original)});
  runners.push_back({"cereal", with_cereal(original)});
  runners.push_back({"Boost", with_boost(original)});
  runners.push_back({"FlatBuffers", with_flatbuffers(original)});
  runners.push_back({"Cap'n Proto", with_capnp(original)});
  runners.push_back({"memcpy", std::make_unique<Memcpy>(
                                   hpvm_do_snapshot(&original).buf->total_size(), expected)});
  const std::size_t charted = runners.size();
  std::move(others.begin(), others.end(), std::back_inserter(runners));
  Extras<T> extras;
  for (int round = 0; round < rounds; ++round) {
    for (Runner& runner : runners) {
      run_round<T>(runner, expected);
    }
    extras.run_round(original, expected);
  }

  Panel panel = {workload, batch<T> == 1 ? "ms" : "us", {}};
  std::printf("\n%-8s in %s %14s %10s %9s %9s %10s\n", workload, panel.unit, "write + open",
              "vs cereal", "open", "read", "bytes");
  for (const Runner& runner : runners) {
    const double total = runner.total.milliseconds();
    const auto cell = [](const Best& best, bool is_known) {
      is_known ? std::printf(" %9.3f", best.milliseconds()) : std::printf(" %9s", "-");
    };
    const bool is_memcpy = &runner == &runners[charted - 1];
    std::printf("%-19s %9.3f %9.2fx", runner.name, total, runners[1].total.milliseconds() / total);
    cell(runner.open, batch<T> == 1 && !is_memcpy);
    cell(runner.read, !is_memcpy);
    std::printf(" %10zu\n", runner.entry->size());
    if (panel.bars.size() < charted) {
      panel.bars.push_back({runner.name, total});
    }
  }
  std::printf("reading the original %.3f; first snapshot %.3f; validated open %.3f; restore %.3f\n",
              extras.original.milliseconds(), extras.first.milliseconds(),
              extras.validated.milliseconds(), extras.restore.milliseconds());
  std::fflush(stdout);
  return panel;
}

Panel compare_graphs() {
  const Graph graph = make_graph<Vertex*>(1);
  const GraphOfValues values = make_graph<Vertex>(1);
  const GraphOfUnique unique = make_graph<std::unique_ptr<Vertex>>(1);
  std::vector<Runner> others;
  others.push_back({"dclib, in a vector", with_dclib(values)});
  others.push_back({"dclib, unique_ptr", with_dclib(unique)});
  return compare("graph", graph, 7, std::move(others));
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  require(argc >= 2, "compare", "name the chart's file");
  keep_freed_memory();
  const std::set<std::string> chosen(argv + 2, argv + argc);
  std::vector<Panel> panels;
  const auto add = [&](const char* name, auto run) {
    if (chosen.empty() || chosen.count(name) > 0) {
      panels.push_back(run(name));
    }
  };
  add("dense", [](const char* name) { return compare(name, make_dense(1), 20); });
  add("records", [](const char* name) { return compare(name, make_records(1), 20); });
  add("tree", [](const char* name) { return compare(name, make_tree(1), 7); });
  add("graph", [](const char* /*name*/) { return compare_graphs(); });
  add("map", [](const char* name) { return compare(name, make_map(1), 12); });
  add("small", [](const char* name) { return compare(name, make_small(), 300); });
  require(draw_chart(argv[1], panels), argv[1], "cannot write the chart");
}
