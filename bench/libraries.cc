// The same tracks in Boost's types and in the standard library's, and under Boost.Serialization.
#include <boost/archive/binary_iarchive.hpp>
#include <boost/archive/binary_oarchive.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/container/vector.hpp>
#include <boost/make_shared.hpp>
#include <boost/serialization/array_wrapper.hpp>
#include <boost/serialization/library_version_type.hpp>
#include <boost/serialization/optional.hpp>
#include <boost/serialization/shared_ptr.hpp>
#include <boost/serialization/string.hpp>
#include <boost/serialization/vector.hpp>
#include <hpvm_dclib.hpp>
#include <memory>
#include <numeric>
#include <optional>
#include <random>

#include "peers/memory.hpp"
#include "table.hpp"

namespace tracks {

struct Sensor {
  int id = 0;
  double bias = 0;
};

template <class Frames>
struct TrackWith {
  boost::optional<std::string> label;
  boost::container::vector<float> samples;
  Frames frames;
  boost::shared_ptr<Sensor> sensor;
};
using BoostTrack = TrackWith<boost::container::vector<int>>;
// The standard library has no counterpart of this.
using SmallTrack = TrackWith<boost::container::small_vector<int, 4>>;

struct StandardTrack {
  std::optional<std::string> label;
  std::vector<float> samples;
  std::vector<int> frames;
  std::shared_ptr<Sensor> sensor;
};

template <class Archive>
void serialize(Archive& archive, Sensor& sensor, unsigned /*version*/) {
  archive & sensor.id & sensor.bias;
}

// Boost.Serialization has nothing for Container's vectors. Each is copied as one block.
template <class Archive, class Vector>
void serialize_numbers(Archive& archive, Vector& numbers) {
  std::size_t size = numbers.size();
  archive & size;
  numbers.resize(size, boost::container::default_init);
  archive& boost::serialization::make_array(numbers.data(), size);
}

template <class Archive>
void serialize(Archive& archive, BoostTrack& track, unsigned /*version*/) {
  archive & track.label & track.sensor;
  serialize_numbers(archive, track.samples);
  serialize_numbers(archive, track.frames);
}

}  // namespace tracks

BOOST_CLASS_IMPLEMENTATION(tracks::BoostTrack, boost::serialization::object_serializable)
BOOST_CLASS_TRACKING(tracks::BoostTrack, boost::serialization::track_never)

namespace {

using namespace bench;
using namespace tracks;

constexpr int rounds = 9;

template <class Track, class MakeSensor>
std::vector<Track> make_tracks(MakeSensor make_sensor) {
  std::minstd_rand random(1);
  std::vector<decltype(make_sensor(0))> sensors;
  sensors.reserve(1000);
  for (int id = 0; id < 1000; ++id) {
    sensors.push_back(make_sensor(id));
  }
  std::vector<Track> all(200000);
  for (Track& track : all) {
    if (random() % 2 == 0) {
      track.label = std::string(8 + (random() % 33), 'l');
    }
    track.samples.assign(random() % 17, 0.5F);
    track.frames.assign(random() % 6, 3);
    track.sensor = sensors[random() % sensors.size()];
  }
  return all;
}

template <class Track>
double sum_of(const std::vector<Track>& all) {
  double sum = 0;
  for (const Track& track : all) {
    sum += track.sensor->id + (track.label ? static_cast<double>(track.label->size()) : 0);
    sum = std::accumulate(track.samples.begin(), track.samples.end(), sum);
    sum = std::accumulate(track.frames.begin(), track.frames.end(), sum);
  }
  return sum;
}

// `trip` gives each copy to its argument. The first is checked, and the others are timed.
template <class Track, class Trip>
std::string time_of(const std::vector<Track>& original, Trip trip) {
  trip([&](const auto& copy) { require(sum_of(copy) == sum_of(original), "tracks", "differ"); });
  Best best;
  for (int round = 0; round < rounds; ++round) {
    best.time([&] { trip([](const auto&) {}); });
    settle();
  }
  return figure(best.milliseconds());
}

template <class Track>
void print_dclib(const char* name, const std::vector<Track>& original) {
  using Tracks = std::vector<Track>;
  hpvm::Snapshot<Tracks> snapshot;
  const auto write = [&] {
    require(static_cast<bool>(hpvm::snapshot_into(snapshot, &original)), name, "no snapshot");
  };
  const auto usable = [&](auto use) { write(), use(*snapshot.view()); };
  const auto validated = [&](auto use) {
    write();
    use(**hpvm::open<Tracks>(snapshot.buf, snapshot.buf->total_size()));
  };
  const auto restored = [&](auto use) {
    write();
    use(*std::unique_ptr<Tracks>(*hpvm::restore(snapshot)));
  };
  print_row(
      {name, time_of(original, usable), time_of(original, validated), time_of(original, restored)});
}

}  // namespace

int main() {
  keep_freed_memory();
  level_huge_pages();
  const auto make_sensor = [](int id) { return boost::make_shared<Sensor>(Sensor{id, 1}); };
  const auto in_boost = make_tracks<BoostTrack>(make_sensor);
  const auto with_small = make_tracks<SmallTrack>(make_sensor);
  const auto in_standard =
      make_tracks<StandardTrack>([](int id) { return std::make_shared<Sensor>(Sensor{id, 1}); });
  print_head("200,000 tracks, in milliseconds", {"", "usable", "validated", "restored"});
  print_dclib("dclib, the standard library's types", in_standard);
  print_dclib("dclib, Boost's types", in_boost);
  print_dclib("dclib, Boost's types with a small_vector", with_small);
  Memory memory;
  const auto archived = [&](auto use) {
    constexpr unsigned flags = boost::archive::no_header | boost::archive::no_codecvt;
    memory.rewind();
    boost::archive::binary_oarchive(memory, flags) << in_boost;
    memory.turn();
    std::vector<BoostTrack> copy;
    boost::archive::binary_iarchive(memory, flags) >> copy;
    use(copy);
  };
  print_row({"Boost.Serialization, Boost's types", "-", "-", time_of(in_boost, archived)});
}
