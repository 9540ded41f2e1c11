// cereal's binary archive. It takes no raw pointers, so its graph has shared ones.
#include <cereal/archives/binary.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/vector.hpp>
#include <istream>
#include <optional>

#include "memory.hpp"

namespace cereal {

// One block for the whole matrix, which is the fastest that cereal can go.
template <class Archive>
void serialize(Archive& archive, Eigen::MatrixXd& matrix) {
  Eigen::Index rows = matrix.rows();
  Eigen::Index cols = matrix.cols();
  archive(rows, cols);
  matrix.resize(rows, cols);
  archive(binary_data(matrix.data(), static_cast<std::size_t>(matrix.size()) * sizeof(double)));
}

}  // namespace cereal

namespace bench {

struct SharedVertex {
  std::uint32_t id = 0;
  std::vector<std::shared_ptr<SharedVertex>> edges;
};
using SharedGraph = GraphOf<std::shared_ptr<SharedVertex>>;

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
  archive(graph.vertices);
}
template <class Archive>
void serialize(Archive& archive, Map& map) {
  archive(map.entries);
}
template <class Archive>
void serialize(Archive& archive, Small& small) {
  archive(small.id, small.name, small.values, small.tags);
}

namespace {

template <class T>
void break_cycles(T& /*graph*/) {}
void break_cycles(SharedGraph& graph) {
  for (const auto& vertex : graph.vertices) {
    vertex->edges.clear();
  }
}

template <class T>
class Cereal : public Contender {
 public:
  explicit Cereal(const T& original) : original_(original) {}

  void write() override {
    memory_.rewind();
    cereal::BinaryOutputArchive{stream_}(original_);
  }
  void open() override {
    memory_.rewind();
    cereal::BinaryInputArchive{stream_}(loaded_.emplace());
  }
  Digest read() const override { return digest(loaded_.value()); }
  void close() override {
    break_cycles(loaded_.value());
    loaded_.reset();
  }
  std::size_t size() const override { return memory_.position(); }

 private:
  const T& original_;
  Memory memory_;
  std::iostream stream_{&memory_};
  std::optional<T> loaded_;
};

// The graph again, with shared pointers.
struct Twin {
  SharedGraph twin;

  explicit Twin(const Graph& graph) {
    for (const Vertex* vertex : graph.vertices) {
      twin.vertices.push_back(std::make_shared<SharedVertex>(SharedVertex{vertex->id, {}}));
    }
    for (const Vertex* vertex : graph.vertices) {
      twin.vertices[vertex->id]->edges.reserve(vertex->edges.size());
      for (const Vertex* edge : vertex->edges) {
        twin.vertices[vertex->id]->edges.push_back(twin.vertices[edge->id]);
      }
    }
  }
  ~Twin() { break_cycles(twin); }
};

template <>
class Cereal<Graph> : Twin, public Cereal<SharedGraph> {
 public:
  explicit Cereal(const Graph& graph) : Twin(graph), Cereal<SharedGraph>(twin) {}
};

}  // namespace

template <class T>
Entry with_cereal(const T& original) {
  return std::make_unique<Cereal<T>>(original);
}
BENCH_FOR_EACH_WORKLOAD(with_cereal);

}  // namespace bench
