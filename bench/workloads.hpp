// The graphs that are timed. Each has a digest, which reads all of it.
#ifndef BENCH_WORKLOADS_HPP
#define BENCH_WORKLOADS_HPP

#include <Eigen/Core>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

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

// Three ways to own the vertices. The first's are on the tracked heap.
template <class Owner>
struct GraphOf {
  std::vector<Owner> vertices;
};
using Graph = GraphOf<Vertex*>;
using GraphOfValues = GraphOf<Vertex>;
using GraphOfUnique = GraphOf<std::unique_ptr<Vertex>>;

struct Map {
  std::unordered_map<std::uint64_t, std::string> entries;
};

struct Small {
  std::uint64_t id = 0;
  std::string name;
  std::vector<float> values;
  std::vector<std::uint32_t> tags;
};

// `scale` multiplies the number of parts.
Dense make_dense(std::size_t scale);
Records make_records(std::size_t scale);
Tree make_tree(std::size_t scale);
template <class Owner>
GraphOf<Owner> make_graph(std::size_t scale);
Map make_map(std::size_t scale);
Small make_small();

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
template <class Pointer>
auto address_of(const Pointer& pointer) -> decltype(&*pointer) {
  return &*pointer;
}

template <class Owner>
Digest digest(const GraphOf<Owner>& graph) {
  Digest all = 0;
  for (const Owner& vertex : graph.vertices) {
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

}  // namespace bench

#endif
