// Boost.Serialization's binary archive, with no header, no versions, and tracking for vertices
// only.
#include <boost/archive/binary_iarchive.hpp>
#include <boost/archive/binary_oarchive.hpp>
#include <boost/serialization/array_wrapper.hpp>
#include <boost/serialization/library_version_type.hpp>
#include <boost/serialization/string.hpp>
#include <boost/serialization/unordered_map.hpp>
#include <boost/serialization/vector.hpp>

#include "memory.hpp"

#define PLAIN(Type)                                                           \
  BOOST_CLASS_IMPLEMENTATION(Type, boost::serialization::object_serializable) \
  BOOST_CLASS_TRACKING(Type, boost::serialization::track_never)
PLAIN(Eigen::MatrixXd)
PLAIN(bench::Dense)
PLAIN(bench::Record)
PLAIN(bench::Records)
PLAIN(bench::Tree)
PLAIN(bench::Graph)
PLAIN(bench::Map)
PLAIN(bench::Small)

namespace boost::serialization {

template <class Archive>
void serialize(Archive& archive, Eigen::MatrixXd& matrix, unsigned /*version*/) {
  Eigen::Index rows = matrix.rows();
  Eigen::Index cols = matrix.cols();
  archive & rows & cols;
  matrix.resize(rows, cols);
  archive& make_array(matrix.data(), static_cast<std::size_t>(matrix.size()));
}
template <class Archive>
void serialize(Archive& archive, bench::Dense& dense, unsigned /*version*/) {
  archive & dense.matrices;
}
template <class Archive>
void serialize(Archive& archive, bench::Record& record, unsigned /*version*/) {
  archive & record.id & record.name & record.values;
}
template <class Archive>
void serialize(Archive& archive, bench::Records& records, unsigned /*version*/) {
  archive & records.records;
}
// Boost's own way with a unique_ptr would track every node.
template <class Archive>
void serialize(Archive& archive, bench::Tree& tree, unsigned /*version*/) {
  archive & tree.value;
  for (auto* child : {&tree.left, &tree.right}) {
    bool is_there = *child != nullptr;
    archive & is_there;
    if (is_there && *child == nullptr) {
      *child = std::make_unique<bench::Tree>();
    }
    if (is_there) {
      archive&** child;
    }
  }
}
template <class Archive>
void serialize(Archive& archive, bench::Vertex& vertex, unsigned /*version*/) {
  archive & vertex.id & vertex.edges;
}
template <class Archive>
void serialize(Archive& archive, bench::Graph& graph, unsigned /*version*/) {
  archive & graph.vertices;
}
template <class Archive>
void serialize(Archive& archive, bench::Map& map, unsigned /*version*/) {
  archive & map.entries;
}
template <class Archive>
void serialize(Archive& archive, bench::Small& small, unsigned /*version*/) {
  archive & small.id & small.name & small.values & small.tags;
}

}  // namespace boost::serialization

namespace bench {
namespace {

struct Boost {
  template <class T>
  static void add_trips(const T& original, Trips& trips) {
    constexpr unsigned flags = boost::archive::no_header | boost::archive::no_codecvt;
    const auto memory = std::make_shared<Memory>();
    add_trip(trips, Library::boost, Measure::restored, [&original, memory](Reading* reading) {
      memory->rewind();
      boost::archive::binary_oarchive(*memory, flags) << original;
      memory->turn();
      T copy;
      boost::archive::binary_iarchive(*memory, flags) >> copy;
      check_copy(reading, memory->written(), [&] { return digest(copy); });
      // They are from `new`, and not on the tracked heap.
      if constexpr (std::is_same_v<T, Graph>) {
        for (const Vertex* vertex : std::exchange(copy.vertices, {})) {
          delete vertex;
        }
      }
    });
  }
};

const bool is_entered = enter_peer<Boost>();

}  // namespace
}  // namespace bench
