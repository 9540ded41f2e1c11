// cereal's binary archive, on the same types. It takes no raw pointers, so those become indexes.
#include <lz4.h>

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/polymorphic.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/vector.hpp>
#include <istream>

#include "../estimator_fields.hpp"
#include "memory.hpp"

namespace cereal {

// One block for the whole matrix, which is the fastest that cereal can go.
template <class Archive, class Scalar, int columns>
void serialize(Archive& archive, Eigen::Matrix<Scalar, Eigen::Dynamic, columns>& matrix) {
  Eigen::Index rows = matrix.rows();
  Eigen::Index cols = matrix.cols();
  archive(rows);
  if constexpr (columns == Eigen::Dynamic) {
    archive(cols);
  }
  matrix.resize(rows, cols);
  archive(binary_data(matrix.data(), static_cast<std::size_t>(matrix.size()) * sizeof(Scalar)));
}

template <class Archive>
void serialize(Archive& archive, Camera& camera) {
  archive(camera.model, camera.intrinsics);
}

}  // namespace cereal

namespace bench {
namespace {

using Out = cereal::BinaryOutputArchive;
using In = cereal::BinaryInputArchive;

// cereal would let the table grow step by step.
template <class Archive, class Table>
void with_reserve(Archive& archive, Table& table) {
  std::size_t size = table.size();
  archive(size);
  if (size > table.bucket_count()) {
    table.reserve(size);
  }
  archive(table);
}

}  // namespace

template <class Archive>
void serialize(Archive& archive, Dense& dense) {
  archive(dense.matrices);
}
template <class Archive>
void serialize(Archive& archive, Record& record) {
  archive(record.id, record.name, record.values);
}
template <class Archive>
void serialize(Archive& archive, Records& records) {
  archive(records.records);
}
template <class Archive>
void serialize(Archive& archive, Tree& tree) {
  archive(tree.value, tree.left, tree.right);
}
template <class Archive>
void serialize(Archive& archive, SharedVertex& vertex) {
  archive(vertex.id, vertex.edges);
}
template <class Archive>
void serialize(Archive& archive, SharedGraph& graph) {
  if constexpr (Archive::is_loading::value) {
    graph.break_cycles();
  }
  archive(graph.vertices);
}
template <class Archive>
void serialize(Archive& archive, Map& map) {
  with_reserve(archive, map.entries);
}
template <class Archive>
void serialize(Archive& archive, Small& small) {
  archive(small.id, small.name, small.values, small.tags);
}
template <class Archive>
void serialize(Archive& archive, Matte& matte) {
  archive(matte.colour);
}
template <class Archive>
void serialize(Archive& archive, Metal& metal) {
  archive(metal.colour, metal.roughness);
}
template <class Archive>
void serialize(Archive& archive, Sphere& sphere) {
  archive(sphere.centre, sphere.radius, sphere.material);
}
template <class Archive>
void serialize(Archive& archive, Box& box) {
  archive(box.low, box.high, box.material);
}
template <class Archive>
void serialize(Archive& archive, Group& group) {
  archive(group.left, group.right);
}
template <class Archive>
void serialize(Archive& archive, Scene& scene) {
  archive(scene.shapes);
}

namespace {

template <class T, class = void>
constexpr bool has_raw_edges = false;
template <class T>
constexpr bool has_raw_edges<T, std::void_t<decltype(T::vertices)>> =
    !std::is_same_v<T, SharedGraph>;

// A vertex knows its index, so none is looked up. Its edges are written as one block.
template <class T>
void save_root(Out& archive, const T& root) {
  if constexpr (has_raw_edges<T>) {
    std::vector<std::uint32_t> indexes;
    archive(root.vertices.size());
    for (const auto& owner : root.vertices) {
      const Vertex& vertex = *address_of(owner);
      indexes.clear();
      for (const Vertex* edge : vertex.edges) {
        indexes.push_back(edge->id);
      }
      archive(vertex.id, indexes);
    }
  } else {
    archive(root);
  }
}

// A graph that is used again keeps its vertices.
template <class T>
void load_root(In& archive, T& root) {
  if constexpr (has_raw_edges<T>) {
    std::size_t count = 0;
    archive(count);
    if (root.vertices.empty()) {
      root.vertices.resize(count);
      for (auto& owner : root.vertices) {
        create(owner);
      }
    }
    std::vector<std::uint32_t> indexes;
    for (auto& owner : root.vertices) {
      Vertex& vertex = *address_of(owner);
      archive(vertex.id, indexes);
      vertex.edges.resize(indexes.size());
      for (std::size_t edge = 0; edge < indexes.size(); ++edge) {
        vertex.edges[edge] = address_of(root.vertices[indexes[edge]]);
      }
    }
  } else {
    archive(root);
  }
}

template <class Archive>
void serialize_rest(Archive& archive, State& state) {
  with_reserve(archive, state.tracks);
  Cholesky& covariance = state.covariance;
  archive(state.camera, covariance.*field(Factor()), covariance.*field(Norm()),
          covariance.*field(IsComputed()), covariance.*field(Outcome()));
}

// A pose comes before the landmarks that are anchored in it.
void save_root(Out& archive, const State& state) {
  std::unordered_map<const Pose*, std::uint32_t> indexes;
  archive(state.variables.size());
  for (std::uint32_t index = 0; index < state.variables.size(); ++index) {
    const Variable& variable = *state.variables[index];
    if (typeid(variable) == typeid(Pose)) {
      const auto& pose = static_cast<const Pose&>(variable);
      indexes[&pose] = index;
      archive(true, pose.camera());
    } else {
      const auto& landmark = static_cast<const Landmark&>(variable);
      archive(false, landmark.*field(Feature()), indexes.at(landmark.*field(Anchor())));
    }
    archive(variable.value(), variable.*field(FirstEstimate()));
  }
  archive(state.clones.size());
  for (const auto& [time, pose] : state.clones) {
    archive(time, indexes.at(pose));
  }
  serialize_rest(archive, const_cast<State&>(state));
}

// A state that is used again keeps its variables.
void load_root(In& archive, State& state) {
  const auto load_pose = [&] {
    std::uint32_t index = 0;
    archive(index);
    return static_cast<Pose*>(state.variables[index]);
  };
  std::size_t count = 0;
  archive(count);
  state.variables.resize(count);
  for (Variable*& variable : state.variables) {
    bool is_pose = false;
    archive(is_pose);
    if (variable == nullptr) {
      variable = is_pose ? static_cast<Variable*>(new Pose(nullptr)) : new Landmark(0, nullptr);
    }
    if (is_pose) {
      archive(static_cast<Pose*>(variable)->*field(PoseCamera()));
    } else {
      auto* landmark = static_cast<Landmark*>(variable);
      archive(landmark->*field(Feature()));
      landmark->*field(Anchor()) = load_pose();
    }
    archive(variable->*field(Value()), variable->*field(FirstEstimate()));
  }
  state.clones.clear();
  for (archive(count); count > 0; --count) {
    double time = 0;
    archive(time);
    state.clones.emplace_hint(state.clones.end(), time, load_pose());
  }
  serialize_rest(archive, state);
}

class Stream {
 public:
  template <class T>
  void copy(const T& original, T& copy, Measure measure, Reading* reading) {
    memory_.rewind();
    {
      Out archive(stream_);
      save_root(archive, original);
    }
    memory_.turn();
    const std::size_t size = carry(measure);
    {
      In archive(stream_);
      load_root(archive, copy);
    }
    check_copy(reading, size, [&] { return digest(copy); });
  }

 private:
  // Takes the archive where the measure says, and back. Gives how many bytes have travelled.
  std::size_t carry(Measure measure) {
    const int size = static_cast<int>(memory_.written());
    if (measure == Measure::sent) {
      through_file(memory_.data(), size);
    } else if (measure == Measure::compressed) {
      const int packed = LZ4_compress_default(memory_.data(), packed_.data(), size, int{room});
      through_file(packed_.data(), packed);
      require(LZ4_decompress_safe(packed_.data(), memory_.data(), packed, size) == size, "LZ4",
              "it has lost bytes");
      return static_cast<std::size_t>(packed);
    }
    return memory_.written();
  }

  void through_file(char* bytes, int size) const {
    const auto length = static_cast<std::size_t>(size);
    require(write(file_.from_start(), bytes, length) == size &&
                read(file_.from_start(), bytes, length) == size,
            "cereal", "its file has lost bytes");
  }

  Memory memory_, packed_;
  std::iostream stream_{&memory_};
  MemoryFile file_;
};

}  // namespace

template <class T>
void add_cereal_trips(const T& original, Trips& trips) {
  const auto stream = std::make_shared<Stream>();
  const auto reused = std::make_shared<T>();
  for (const Measure measure : {Measure::usable, Measure::sent, Measure::compressed}) {
    add_trip(trips, Library::cereal, measure,
             [&original, stream, reused, measure](Reading* reading) {
               stream->copy(original, *reused, measure, reading);
             });
  }
  add_trip(trips, Library::cereal, Measure::restored, [&original, stream](Reading* reading) {
    T copy;
    stream->copy(original, copy, Measure::restored, reading);
  });
}

#define BENCH_INSTANTIATE(T) template void add_cereal_trips(const T&, Trips&)
BENCH_FOR_EACH_TYPE(BENCH_INSTANTIATE);

}  // namespace bench

CEREAL_REGISTER_TYPE(bench::Matte)
CEREAL_REGISTER_TYPE(bench::Metal)
CEREAL_REGISTER_TYPE(bench::Sphere)
CEREAL_REGISTER_TYPE(bench::Box)
CEREAL_REGISTER_TYPE(bench::Group)
CEREAL_REGISTER_POLYMORPHIC_RELATION(bench::Material, bench::Matte)
CEREAL_REGISTER_POLYMORPHIC_RELATION(bench::Material, bench::Metal)
CEREAL_REGISTER_POLYMORPHIC_RELATION(bench::Shape, bench::Sphere)
CEREAL_REGISTER_POLYMORPHIC_RELATION(bench::Shape, bench::Box)
CEREAL_REGISTER_POLYMORPHIC_RELATION(bench::Shape, bench::Group)
