// What is timed: one library takes a graph to bytes and back, and frees what it has made.
#ifndef BENCH_TRIP_HPP
#define BENCH_TRIP_HPP

#include <functional>

#include "timing.hpp"
#include "workloads.hpp"

namespace bench {

enum class Library { dclib, cereal, flatbuffers, capnp, boost, memcpy };
constexpr std::array library_names = {"dclib",       "cereal", "FlatBuffers",
                                      "Cap'n Proto", "Boost",  "memcpy"};

// The last two go through a file in memory, and end with a copy that can be read.
enum class Measure { usable, validated, restored, write_back, sent, compressed };
constexpr std::array measure_names = {"usable",     "validated", "restored",
                                      "write_back", "sent",      "compressed"};

inline const char* name_of(Library library) { return library_names.at(std::size_t(library)); }
inline const char* name_of(Measure measure) { return measure_names.at(std::size_t(measure)); }

// What a trip that is checked, rather than timed, finds while its copy is usable.
struct Reading {
  Digest digest = 0;
  Best time;
  std::size_t size = 0;
  // How often the copy is read for one time.
  int batch = 1;
};

// `reading` is null in a timed trip.
template <class Read>
void check_copy(Reading* reading, std::size_t size, Read digest_of_copy) {
  if (reading != nullptr) {
    reading->size = size;
    reading->time.time([&] {
      for (int i = 0; i < reading->batch; ++i) {
        reading->digest = digest_of_copy();
        asm volatile("" : : "r"(reading) : "memory");
      }
    });
  }
}

struct Trip {
  Library library;
  Measure measure;
  // Makes the trip so many times. It keeps its buffers between calls.
  std::function<void(int, Reading*)> run;
  // Comes before `run`, and is not timed.
  std::function<void()> prepare = [] {};
};
using Trips = std::vector<Trip>;

template <class Once>
Trip& add_trip(Trips& trips, Library library, Measure measure, const Once& once) {
  return trips.emplace_back(Trip{library, measure, [once](int count, Reading* reading) {
                                   for (int i = 0; i < count; ++i) {
                                     once(reading);
                                   }
                                 }});
}

// A file that takes no time on a disk, and keeps its pages from one trip to the next.
class MemoryFile {
 public:
  MemoryFile() { require(descriptor_ >= 0, "memfd_create", "it has failed"); }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  int from_start() const {
    lseek(descriptor_, 0, SEEK_SET);
    return descriptor_;
  }
  std::size_t position() const { return static_cast<std::size_t>(lseek(descriptor_, 0, SEEK_CUR)); }

 private:
  int descriptor_ = memfd_create("bench", 0);
};

// A small message is timed by the thousand, so its milliseconds are microseconds for each.
template <class T>
constexpr int batch = std::is_same_v<T, Small> ? 1000 : 1;

inline double time_trip(const Trip& trip, int count) {
  trip.prepare();
  const double time = milliseconds_of([&] { trip.run(count, nullptr); });
  settle();
  return time;
}

inline void check_trip(const Trip& trip, Digest expected, Reading& reading) {
  trip.prepare();
  reading.digest = ~expected;
  trip.run(1, &reading);
  require(reading.digest == expected, name_of(trip.library), "its copy differs");
  settle();
}

// One for each measure, in their order. That of write_back leaves the original as it was.
template <class T>
void add_dclib_trips(T& original, Trips& trips);
template <class T>
void add_cereal_trips(const T& original, Trips& trips);

// Any other library takes part if its file is linked.
template <class T>
auto& peers() {
  static std::vector<void (*)(const T&, Trips&)> all;
  return all;
}

template <class Peer, class... Types>
bool enter_peer_for() {
  (peers<Types>().push_back(Peer::template add_trips<Types>), ...);
  return true;
}

template <class Peer>
bool enter_peer() {
  return enter_peer_for<Peer, Graph, Records, Tree, Map, Small, Dense>();
}

// It copies as many bytes as a snapshot has. Its digest is the workload's if they have arrived.
inline void add_memcpy_trip(std::size_t size, Digest digest, Trips& trips) {
  const auto from = std::make_shared<std::string>(size, 1);
  const auto to = std::make_shared<std::string>(size, 0);
  add_trip(trips, Library::memcpy, Measure::usable, [=](Reading* reading) {
    std::memcpy(to->data(), from->data(), size);
    check_copy(reading, size, [&] { return *to == *from ? digest : 0; });
  });
}

// More than any peer writes.
constexpr std::size_t room = std::size_t{64} << 20;

}  // namespace bench

#endif
