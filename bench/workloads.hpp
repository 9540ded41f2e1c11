// The graphs that are timed. Each has a digest, which reads all of it.
#ifndef BENCH_WORKLOADS_HPP
#define BENCH_WORKLOADS_HPP

#include <Eigen/Core>
#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <hpvm_dclib.hpp>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "../examples/estimator/estimator.hpp"

namespace bench {

using Digest = std::uint64_t;

inline Digest mix(Digest digest, std::uint64_t word) {
  return ((digest << 7 | digest >> 57) ^ word) * 0x9E3779B97F4A7C15U;
}

// Cheap enough that reading is bound by the memory, not by this.
template <class T>
Digest mix(Digest digest, const T* first, std::size_t count) {
  const char* bytes = reinterpret_cast<const char*>(first);
  const std::size_t size = count * sizeof(T);
  std::uint64_t sum = size;
  std::uint64_t sum_of_sums = 0;
  std::size_t at = 0;
  for (; at + 4 <= size; at += 4) {
    std::uint32_t word = 0;
    std::memcpy(&word, bytes + at, 4);
    sum_of_sums += sum += word;
  }
  for (; at < size; ++at) {
    sum_of_sums += sum += static_cast<unsigned char>(bytes[at]);
  }
  return mix(digest + sum, sum_of_sums);
}

template <class Range>
Digest mix_all(Digest digest, const Range& range) {
  return mix(digest, range.data(), static_cast<std::size_t>(range.size()));
}

struct Dense {
  std::vector<Eigen::MatrixXd> matrices;
};

struct Record {
  std::uint64_t id = 0;
  std::string name;
  std::vector<float> values;
};

struct Records {
  std::vector<Record> records;
};

struct Tree {
  std::uint64_t value = 0;
  std::unique_ptr<Tree> left, right;
};

// Its id is its index, which is all that a format without cycles needs.
struct Vertex {
  std::uint32_t id = 0;
  std::vector<Vertex*> edges;
};

// Its vertices are on the tracked heap.
struct Graph {
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() {
    for (Vertex* vertex : vertices) {
      hpvm_delete(vertex);
    }
  }

  std::vector<Vertex*> vertices;
};

// Other ways to own the same vertices.
template <class Owner>
struct GraphIn {
  Owner vertices;
};
using GraphInVector = GraphIn<std::vector<Vertex>>;
using GraphInDeque = GraphIn<std::deque<Vertex>>;
using GraphOfUnique = GraphIn<std::vector<std::unique_ptr<Vertex>>>;

struct SharedVertex {
  std::uint32_t id = 0;
  std::vector<std::shared_ptr<SharedVertex>> edges;
};

struct SharedGraph {
  SharedGraph() = default;
  SharedGraph(const SharedGraph&) = delete;
  SharedGraph& operator=(const SharedGraph&) = delete;
  ~SharedGraph() { break_cycles(); }

  void break_cycles() const {
    for (const auto& vertex : vertices) {
      vertex->edges.clear();
    }
  }

  std::vector<std::shared_ptr<SharedVertex>> vertices;
};

using Point = std::array<double, 3>;

struct Material {
  virtual ~Material() = default;
  virtual Digest digest() const = 0;

  Point colour = {};
};

struct Matte : Material {
  Digest digest() const override { return mix_all(1, colour); }
};

struct Metal : Material {
  Digest digest() const override { return mix(mix_all(2, colour), &roughness, 1); }

  double roughness = 0;
};

struct Shape {
  virtual ~Shape() = default;
  virtual Digest digest() const = 0;
  virtual void move(double distance) = 0;
};

struct Sphere : Shape {
  Digest digest() const override { return mix(mix_all(material->digest(), centre), &radius, 1); }
  void move(double distance) override { centre[0] += distance; }

  Point centre = {};
  double radius = 0;
  std::shared_ptr<Material> material;
};

struct Box : Shape {
  Digest digest() const override { return mix_all(mix_all(material->digest(), low), high); }
  void move(double distance) override {
    low[0] += distance;
    high[0] += distance;
  }

  Point low = {}, high = {};
  std::shared_ptr<Material> material;
};

struct Group : Shape {
  Digest digest() const override { return mix(3 * left->digest(), right->digest()); }
  void move(double distance) override {
    left->move(distance);
    right->move(distance);
  }

  std::shared_ptr<Shape> left, right;
};

struct Scene {
  std::vector<std::shared_ptr<Shape>> shapes;
};

struct Map {
  std::unordered_map<std::uint64_t, std::string> entries;
};

struct Small {
  std::uint64_t id = 0;
  std::string name;
  std::vector<float> values;
  std::vector<std::uint32_t> tags;
};

// Calls `macro` with the root type of each workload.
#define BENCH_FOR_EACH_TYPE(macro) \
  macro(Scene);                    \
  macro(SharedGraph);              \
  macro(Graph);                    \
  macro(Records);                  \
  macro(Tree);                     \
  macro(Map);                      \
  macro(Small);                    \
  macro(Dense);                    \
  macro(State);                    \
  macro(GraphInVector);            \
  macro(GraphInDeque);             \
  macro(GraphOfUnique)

// `scale` multiplies the number of parts.
std::unique_ptr<Scene> make_scene(std::size_t scale);
std::unique_ptr<Scene> make_hierarchy(std::size_t scale);
template <class T>
std::unique_ptr<T> make_graph(std::size_t scale);
std::unique_ptr<Records> make_records(std::size_t scale);
std::unique_ptr<Tree> make_tree(std::size_t scale);
std::unique_ptr<Map> make_map(std::size_t scale);
std::unique_ptr<Small> make_small(std::size_t scale);
std::unique_ptr<Dense> make_dense(std::size_t scale);
std::unique_ptr<State> make_estimator(std::size_t scale);

// Calls `visit` with each workload's name and the function that makes it.
template <class Visit>
void for_each_workload(Visit visit) {
  visit("scene", make_scene);
  visit("shared", make_graph<SharedGraph>);
  visit("graph", make_graph<Graph>);
  visit("records", make_records);
  visit("tree", make_tree);
  visit("map", make_map);
  visit("small", make_small);
  visit("dense", make_dense);
  visit("estimator", make_estimator);
  visit("hierarchy", make_hierarchy);
  visit("vector", make_graph<GraphInVector>);
  visit("deque", make_graph<GraphInDeque>);
  visit("unique", make_graph<GraphOfUnique>);
}

inline std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  for_each_workload([&](const char* name, auto /*make*/) { names.emplace_back(name); });
  return names;
}

// The digest of a map looks up its first so many keys.
constexpr std::size_t lookups = 20000;
inline std::uint64_t key_number(std::size_t index) {
  const Digest once = mix(1, index);
  return mix(once >> 29, once);
}

inline Digest digest(const Dense& dense) {
  Digest all = 0;
  for (const Eigen::MatrixXd& matrix : dense.matrices) {
    all = mix_all(all + static_cast<Digest>(matrix.rows()), matrix);
  }
  return all;
}

inline Digest digest(const Records& records) {
  Digest all = 0;
  for (const Record& record : records.records) {
    all = mix_all(mix_all(all + record.id, record.name), record.values);
  }
  return all;
}

inline Digest of_node(std::uint64_t value, Digest left, Digest right) {
  return mix(value + 3 * left, right);
}
inline Digest digest(const Tree& tree) {
  const Digest left = tree.left ? digest(*tree.left) : 1;
  return of_node(tree.value, left, tree.right ? digest(*tree.right) : 2);
}

inline const Vertex* address_of(const Vertex& vertex) { return &vertex; }
inline Vertex* address_of(Vertex& vertex) { return &vertex; }
template <class Pointer>
auto address_of(const Pointer& pointer) -> decltype(&*pointer) {
  return &*pointer;
}

// Gives an owner of a vertex its vertex.
inline void create(Vertex& /*owner*/) {}
inline void create(Vertex*& owner) { owner = hpvm_new<Vertex>(); }
inline void create(std::unique_ptr<Vertex>& owner) { owner = std::make_unique<Vertex>(); }
inline void create(std::shared_ptr<SharedVertex>& owner) {
  owner = std::make_shared<SharedVertex>();
}

template <class AnyGraph, class = decltype(AnyGraph::vertices)>
Digest digest(const AnyGraph& graph) {
  Digest all = 0;
  for (const auto& vertex : graph.vertices) {
    all = mix(all, address_of(vertex)->id);
    for (const auto& edge : address_of(vertex)->edges) {
      all = mix(all, edge->id);
    }
  }
  return all;
}

// The order of iteration does not count.
inline Digest digest(const Map& map) {
  Digest all = 0;
  for (const auto& [key, text] : map.entries) {
    all += mix_all(key, text);
  }
  for (std::size_t index = 0; index < lookups; ++index) {
    all += index * map.entries.at(key_number(index)).size();
  }
  return all;
}

inline Digest digest(const Small& small) {
  return mix_all(mix_all(mix_all(small.id, small.name), small.values), small.tags);
}

inline Digest digest(const Scene& scene) {
  Digest all = 0;
  for (const auto& shape : scene.shapes) {
    all = mix(all, shape->digest());
  }
  return all;
}

Digest digest(const State& state);

// Changes a value in each part, as a kernel would.
void change(Scene& scene);
void change(Records& records);
void change(Tree& tree);
void change(Map& map);
void change(Small& small);
void change(Dense& dense);
void change(State& state);
template <class AnyGraph, class = decltype(AnyGraph::vertices)>
void change(AnyGraph& graph) {
  for (auto& vertex : graph.vertices) {
    address_of(vertex)->id += static_cast<std::uint32_t>(graph.vertices.size());
  }
}

}  // namespace bench

#endif
