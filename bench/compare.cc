// compare [WORKLOAD...] [MEASURE...] [LIBRARY...] [--seconds=S] [--rounds=N] [--chart=FILE]:
// snapshots beside memcpy and other serializers. A workload gets at least N rounds, and more until
// S seconds have passed.
#include "chart.hpp"
#include "trip.hpp"
#include "words.hpp"

namespace bench {
namespace {

constexpr std::array compared = {Measure::usable, Measure::validated, Measure::restored};

// In milliseconds.
constexpr double shortest_turn = 5;

struct Plan {
  std::set<std::string> measures, libraries;
  double seconds;
  int rounds;

  // Either of cereal's trips may be the one to beat.
  bool has(const Trip& trip) const {
    const bool is_rival = trip.library == Library::cereal && trip.measure == Measure::usable;
    const bool is_wanted = measures.count(name_of(trip.measure)) > 0 ||
                           (is_rival && measures.count(name_of(Measure::validated)) > 0);
    return is_wanted && libraries.count(name_of(trip.library)) > 0;
  }
};

struct Outcome {
  Best time;
  Reading reading;
};

struct Row {
  const char* workload = nullptr;
  const char* unit = nullptr;
  std::array<std::array<Outcome, measure_names.size()>, library_names.size()> outcomes;
  Reading original;

  Outcome& at(const Trip& trip) {
    return outcomes.at(std::size_t(trip.library)).at(std::size_t(trip.measure));
  }
  const Outcome& at(Library library, Measure measure) const {
    return outcomes.at(std::size_t(library)).at(std::size_t(measure));
  }
  double time(Library library, Measure measure) const {
    return at(library, measure).time.milliseconds();
  }
  // cereal reuses its object where it may, and if that is faster.
  double speed(Library library, Measure measure) const {
    const double fresh = time(Library::cereal, Measure::restored);
    const double reusing = time(Library::cereal, Measure::usable);
    return (measure == Measure::restored ? fresh : std::min(fresh, reusing)) /
           time(library, measure);
  }
  std::string title() const { return std::string(workload) + ", " + unit; }
};

template <class T>
Row compare(const char* workload, T& original, const Plan& plan) {
  Row row;
  row.workload = workload;
  row.unit = batch<T> == 1 ? "ms" : "µs";
  const Digest expected = digest(original);
  Trips trips;
  add_dclib_trips(original, trips);
  if (plan.libraries.count("memcpy") > 0) {
    Reading first;
    check_trip(trips.front(), expected, first);
    add_memcpy_trip(first.size, expected, trips);
  }
  add_cereal_trips(original, trips);
  for (const auto add_trips : peers<T>()) {
    add_trips(original, trips);
  }
  const auto is_left_out = [&](const Trip& trip) { return !plan.has(trip); };
  trips.erase(std::remove_if(trips.begin(), trips.end(), is_left_out), trips.end());

  const auto check_all = [&] {
    for (const Trip& trip : trips) {
      row.at(trip).reading.batch = batch<T>;
      check_trip(trip, expected, row.at(trip).reading);
    }
    row.original.batch = batch<T>;
    check_copy(&row.original, 0, [&] { return digest(original); });
  };
  check_all();
  double spent = 0;
  for (int round = 0; round < plan.rounds || spent < 1000 * plan.seconds; ++round) {
    spent += milliseconds_of([&] {
      for (const Trip& trip : trips) {
        // A short trip is repeated, or it would depend on what its predecessor has left in the
        // caches.
        for (double turn = 0; turn < shortest_turn;) {
          const double time = time_trip(trip, batch<T>);
          row.at(trip).time.add(time);
          turn += time;
        }
      }
      if (round % 6 == 5) {
        check_all();
      }
    });
  }
  return row;
}

void print_speeds(const std::vector<Row>& rows) {
  print_head("Times faster than cereal:", {"workload", "usable", "validated", "restored"});
  for (const Row& row : rows) {
    Cells cells = {row.workload};
    for (const Measure measure : compared) {
      const double speed = row.speed(Library::dclib, measure);
      cells.push_back(speed > 0 && speed < 1 ? "**" + figure(speed) + "**" : figure(speed));
    }
    print_row(cells);
  }
}

struct Column {
  const char* title;
  Library library;
  Measure measure;
};

// A row in which the last column has no time is left out if `is_sparse`.
void print_times(const char* title, const std::vector<Row>& rows,
                 const std::vector<Column>& columns, bool is_sparse) {
  Cells head = {"workload"};
  for (const Column& column : columns) {
    head.emplace_back(column.title);
  }
  for (const Row& row : rows) {
    Cells cells = {row.title()};
    for (const Column& column : columns) {
      cells.push_back(figure(row.time(column.library, column.measure)));
    }
    if (!is_sparse || cells.back() != "-") {
      if (!head.empty()) {
        print_head(title, std::exchange(head, {}));
      }
      print_row(cells);
    }
  }
}

void print_readings(const std::vector<Row>& rows) {
  print_head("Reading every value once:",
             {"workload", "the original", "a view", "a restored graph", "cereal's copy"});
  for (const Row& row : rows) {
    const auto time = [&](Library library, Measure measure) {
      return figure(row.at(library, measure).reading.time.milliseconds());
    };
    print_row({row.title(), figure(row.original.time.milliseconds()),
               time(Library::dclib, Measure::usable), time(Library::dclib, Measure::restored),
               time(Library::cereal, Measure::restored)});
  }
}

void print_sizes(const std::vector<Row>& rows) {
  print_head("Sizes:", {"workload", "snapshot", "compressed", "cereal's archive", "compressed"});
  for (const Row& row : rows) {
    const bool is_small = row.at(Library::dclib, Measure::usable).reading.size < 10000;
    Cells cells = {row.workload + std::string(is_small ? ", bytes" : ", MB")};
    for (const Library library : {Library::dclib, Library::cereal}) {
      for (const Measure measure : {Measure::usable, Measure::compressed}) {
        const auto size = static_cast<double>(row.at(library, measure).reading.size);
        cells.push_back(figure(is_small ? size : size / 1e6));
      }
    }
    print_row(cells);
  }
}

void print_tables(const std::vector<Row>& rows) {
  print_speeds(rows);
  print_times("Times:", rows,
              {{"usable", Library::dclib, Measure::usable},
               {"validated", Library::dclib, Measure::validated},
               {"restored", Library::dclib, Measure::restored},
               {"`write_back`", Library::dclib, Measure::write_back},
               {"cereal, reusing its object", Library::cereal, Measure::usable},
               {"cereal, with a new object", Library::cereal, Measure::restored},
               {"`memcpy`", Library::memcpy, Measure::usable}},
              false);
  print_times("Other libraries:", rows,
              {{"usable: dclib", Library::dclib, Measure::usable},
               {"FlatBuffers", Library::flatbuffers, Measure::usable},
               {"Cap'n Proto", Library::capnp, Measure::usable},
               {"validated: dclib", Library::dclib, Measure::validated},
               {"FlatBuffers", Library::flatbuffers, Measure::validated},
               {"restored: dclib", Library::dclib, Measure::restored},
               {"Boost", Library::boost, Measure::restored}},
              true);
  print_readings(rows);
  print_sizes(rows);
  print_times("Through a file in memory:", rows,
              {{"`send` and `receive`", Library::dclib, Measure::sent},
               {"compressed", Library::dclib, Measure::compressed},
               {"cereal", Library::cereal, Measure::sent},
               {"compressed", Library::cereal, Measure::compressed}},
              true);
}

ChartRow chart_row(const Row& row) {
  ChartRow charted = {row.workload, {}};
  for (const Measure measure : compared) {
    Speeds& speeds = charted.measures.at(std::size_t(measure));
    speeds.own = row.speed(Library::dclib, measure);
    for (const Library peer : {Library::flatbuffers, Library::capnp, Library::boost}) {
      if (row.speed(peer, measure) > speeds.peer) {
        speeds.peer = row.speed(peer, measure);
        speeds.peer_name = name_of(peer);
      }
    }
  }
  return charted;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  Words words(argc, argv);
  const std::set<std::string> workloads = words.choose(workload_names());
  const Plan plan = {words.choose(measure_names), words.choose(library_names),
                     std::stod(words.option("--seconds=", "5")),
                     std::stoi(words.option("--rounds=", "3"))};
  const std::string chart = words.option("--chart=", "");
  words.require_no_more();
  keep_freed_memory();
  level_huge_pages();

  std::vector<Row> rows;
  for_each_workload([&](const char* name, auto make) {
    const auto run = [&] { return compare(name, *make(1), plan); };
    if (workloads.count(name) > 0) {
      // One that has been freed would shuffle what malloc gives the next.
      rows.push_back(workloads.size() == 1 ? run() : in_child(run));
    }
  });
  print_tables(rows);
  std::vector<ChartRow> charted;
  std::transform(rows.begin(), rows.end(), std::back_inserter(charted), chart_row);
  require(chart.empty() || draw_chart(chart.c_str(), charted), chart.c_str(),
          "cannot write the chart");
}
