#include "workloads.hpp"

#include <algorithm>
#include <hpvm_dclib.hpp>
#include <random>

namespace bench {
namespace {

std::string make_text(std::mt19937_64& random) {
  const std::uint64_t number = random();
  return std::string(8 + number % 33, static_cast<char>('a' + number / 64 % 26));
}

}  // namespace

Dense make_dense(std::size_t scale) {
  Dense dense;
  dense.matrices.resize(64 * scale);
  for (Eigen::MatrixXd& matrix : dense.matrices) {
    matrix.setRandom(256, 256);
  }
  return dense;
}

Records make_records(std::size_t scale) {
  std::mt19937_64 random(1);
  Records all;
  all.records.resize(200000 * scale);
  for (Record& record : all.records) {
    record.id = random();
    record.name = make_text(random);
    record.values.assign(random() % 17, static_cast<float>(record.id % 1000));
  }
  return all;
}

// A complete binary tree whose nodes lie in memory in shuffled order.
Tree make_tree(std::size_t scale) {
  std::vector<std::unique_ptr<Tree>> nodes(1000000 * scale);
  std::generate(nodes.begin(), nodes.end(), [] { return std::make_unique<Tree>(); });
  std::shuffle(nodes.begin(), nodes.end(), std::mt19937_64(2));
  for (std::size_t index = nodes.size() - 1; index > 0; --index) {
    Tree& parent = *nodes[(index - 1) / 2];
    nodes[index]->value = index;
    (index % 2 == 1 ? parent.left : parent.right) = std::move(nodes[index]);
  }
  return std::move(*nodes[0]);
}

// Each vertex has five edges, to any others.
template <class Owner>
GraphOf<Owner> make_graph(std::size_t scale) {
  GraphOf<Owner> graph;
  graph.vertices.resize(200000 * scale);
  std::vector<Vertex*> all;
  for (Owner& owner : graph.vertices) {
    if constexpr (std::is_pointer_v<Owner>) {
      owner = hpvm_new<Vertex>();
    } else if constexpr (!std::is_same_v<Owner, Vertex>) {
      owner = std::make_unique<Vertex>();
    }
    all.push_back(const_cast<Vertex*>(address_of(owner)));
  }
  std::mt19937_64 random(3);
  for (std::size_t index = 0; index < all.size(); ++index) {
    all[index]->id = static_cast<std::uint32_t>(index);
    all[index]->edges.resize(5);
    for (Vertex*& edge : all[index]->edges) {
      edge = all[random() % all.size()];
    }
  }
  return graph;
}
template Graph make_graph(std::size_t scale);
template GraphOfValues make_graph(std::size_t scale);
template GraphOfUnique make_graph(std::size_t scale);

Map make_map(std::size_t scale) {
  std::mt19937_64 random(4);
  Map map;
  for (std::size_t index = 0; index < 200000 * scale; ++index) {
    map.entries.emplace(key_number(index), make_text(random));
  }
  return map;
}

// 8 + 40 + 96 + 56 bytes.
Small make_small() {
  return {7, std::string(40, 'n'), std::vector<float>(24, 1.5F), std::vector<std::uint32_t>(14, 9)};
}

}  // namespace bench
