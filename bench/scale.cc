// scale [WORKLOAD...] [MEASURE...]: how dclib's trips grow at ten times the size, how much memory
// they need, and what a second thread gains.
#include "table.hpp"
#include "trip.hpp"
#include "words.hpp"

namespace bench {
namespace {

constexpr std::array scaled = {"usable", "validated", "restored", "write_back"};
using Measures = std::set<std::string>;

// One workload at one size.
struct Sample {
  std::array<Best, scaled.size()> times;
  // In snapshot sizes.
  std::array<double, scaled.size()> peaks = {};
  Best two_threads, copying;
  std::size_t size = 0;
};

// Code that is run for the first time does not count.
double own_memory(const char* field) { return resident(field) - resident("RssFile:"); }

// In bytes, for a first trip in a process that has no working memory yet.
double peak_of(const Trip& trip) {
  return in_child([&] {
    trip.prepare();
    malloc_trim(0);
    const double before = own_memory("VmRSS:");
    reset_peak();
    trip.run(1, nullptr);
    return own_memory("VmHWM:") - before;
  });
}

template <class Make>
Sample sample(Make make, std::size_t scale, const Measures& measures) {
  Sample sample;
  const double empty = own_memory("VmRSS:");
  auto& original = *make(scale).release();
  malloc_trim(0);
  const double size_of_graph = own_memory("VmRSS:") - empty;
  constexpr int count = batch<std::remove_reference_t<decltype(original)>>;
  const Digest expected = digest(original);
  Trips trips;
  add_dclib_trips(original, trips);
  const auto is_left_out = [&](const Trip& trip) {
    return measures.count(name_of(trip.measure)) == 0;
  };
  trips.erase(std::remove_if(trips.begin(), trips.end(), is_left_out), trips.end());
  // Memory is counted in pages, which says nothing of a small message.
  if (scale > 1 && count == 1) {
    for (const Trip& trip : trips) {
      sample.peaks.at(std::size_t(trip.measure)) =
          peak_of(trip) - (trip.measure == Measure::restored ? size_of_graph : 0);
    }
  }

  keep_freed_memory();
  const auto best_of = [&](const Trip& trip) {
    Reading reading;
    check_trip(trip, expected, reading);
    sample.size = reading.size;
    Best best;
    double spent = 0;
    for (int round = 0; round < 2 || spent < 400; ++round) {
      spent += milliseconds_of([&] { best.add(time_trip(trip, count)); });
    }
    return best;
  };
  for (const Trip& trip : trips) {
    sample.times.at(std::size_t(trip.measure)) = best_of(trip);
  }
  // This comes last, since malloc and shared_ptr are slower once a process has had two threads.
  if (trips.front().measure == Measure::usable) {
    hpvm::set_threads(2);
    sample.two_threads = best_of(trips.front());
    add_memcpy_trip(sample.size, expected, trips);
    sample.copying = best_of(trips.back());
  }
  for (double& peak : sample.peaks) {
    peak /= static_cast<double>(sample.size);
  }
  return sample;
}

struct Row {
  const char* workload;
  Sample once, tenfold;
};

void print_tables(const std::vector<Row>& rows) {
  print_head("How many times longer at ten times the size:",
             {"workload", "usable", "validated", "restored", "`write_back`", "`memcpy`"});
  for (const auto& [workload, once, tenfold] : rows) {
    Cells cells = {workload};
    for (std::size_t measure = 0; measure < scaled.size(); ++measure) {
      cells.push_back(
          figure(tenfold.times.at(measure).milliseconds() / once.times.at(measure).milliseconds()));
    }
    cells.push_back(figure(tenfold.copying.milliseconds() / once.copying.milliseconds()));
    print_row(cells);
  }
  print_head("Peak extra memory at ten times the size, in snapshot sizes:",
             {"workload", "snapshot, MB", "usable", "validated", "restored", "`write_back`"});
  for (const auto& [workload, once, tenfold] : rows) {
    Cells cells = {workload, figure(static_cast<double>(tenfold.size) / 1e6)};
    std::transform(tenfold.peaks.begin(), tenfold.peaks.end(), std::back_inserter(cells), figure);
    print_row(cells);
  }
  print_head("How many times faster the usable trip is with two threads:",
             {"workload", "at its size", "at ten times the size"});
  for (const auto& [workload, once, tenfold] : rows) {
    const auto gain = [](const Sample& sample) {
      return figure(sample.times.front().milliseconds() / sample.two_threads.milliseconds());
    };
    print_row({workload, gain(once), gain(tenfold)});
  }
}

double nanoseconds_for_two_vertices() {
  Graph graph;
  graph.vertices = {hpvm_new<Vertex>(), hpvm_new<Vertex>()};
  graph.vertices[0]->edges = graph.vertices[1]->edges = graph.vertices;
  Trips trips;
  add_dclib_trips(graph, trips);
  Reading reading;
  check_trip(trips.front(), digest(graph), reading);
  Best best;
  for (int round = 0; round < 500; ++round) {
    best.add(time_trip(trips.front(), 1000));
  }
  return best.milliseconds() * 1000;
}

// Four million small blocks, and large ones whose pages are never touched.
void beside_a_large_heap() {
  const double alone = nanoseconds_for_two_vertices();
  for (int i = 0; i < 4000000; ++i) {
    require(hpvm_malloc(i % 400 == 0 ? 1000000 : 16) != nullptr, "scale", "no memory");
  }
  std::printf(
      "\nA graph of two vertices takes %.0f ns, and %.0f ns with 10 GB on the tracked heap.\n",
      alone, nanoseconds_for_two_vertices());
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  Words words(argc, argv);
  const std::set<std::string> workloads = words.choose(workload_names());
  const Measures measures = words.choose(scaled);
  words.require_no_more();
  level_huge_pages();

  std::vector<Row> rows;
  for_each_workload([&](const char* name, auto make) {
    const auto at = [&](std::size_t scale) {
      return in_child([&] { return sample(make, scale, measures); });
    };
    if (workloads.count(name) > 0) {
      rows.push_back({name, at(1), at(10)});
    }
  });
  print_tables(rows);
  if (argc == 1) {
    beside_a_large_heap();
  }
}
