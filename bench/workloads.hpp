// The graphs that are timed. Their `serialize` members are for cereal; dclib needs none.
#ifndef BENCH_WORKLOADS_HPP
#define BENCH_WORKLOADS_HPP

#include <Eigen/Core>
#include <algorithm>
#include <cereal/cereal.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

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

template <class T>
std::uint64_t mix(std::uint64_t digest, const T* first, std::size_t count) {
  const std::string_view bytes(reinterpret_cast<const char*>(first), count * sizeof(T));
  return (digest * 1000003) ^ std::hash<std::string_view>()(bytes);
}

struct Dense {
  std::vector<Eigen::MatrixXd> matrices;

  static Dense make() {
    Dense dense;
    dense.matrices.resize(64);
    for (Eigen::MatrixXd& matrix : dense.matrices) {
      matrix.setRandom(256, 256);
    }
    return dense;
  }
  std::uint64_t digest() const {
    std::uint64_t digest = 0;
    for (const Eigen::MatrixXd& matrix : matrices) {
      digest = mix(digest, matrix.data(), static_cast<std::size_t>(matrix.size()));
    }
    return digest;
  }
  template <class Archive>
  void serialize(Archive& archive) {
    archive(matrices);
  }
};

struct Record {
  std::uint64_t id = 0;
  std::string name;
  std::vector<float> values;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(id, name, values);
  }
};

struct Records {
  std::vector<Record> records;

  static Records make() {
    std::mt19937_64 random(1);
    Records all;
    all.records.resize(200000);
    for (Record& record : all.records) {
      record.id = random();
      record.name.assign(8 + (random() % 33), static_cast<char>('a' + (record.id % 26)));
      record.values.assign(random() % 17, static_cast<float>(record.id % 1000));
    }
    return all;
  }
  std::uint64_t digest() const {
    std::uint64_t digest = 0;
    for (const Record& record : records) {
      digest = mix(digest + record.id, record.name.data(), record.name.size());
      digest = mix(digest, record.values.data(), record.values.size());
    }
    return digest;
  }
  template <class Archive>
  void serialize(Archive& archive) {
    archive(records);
  }
};

struct Tree {
  std::uint64_t value = 0;
  std::unique_ptr<Tree> left, right;

  // A complete binary tree whose nodes lie in memory in shuffled order.
  static Tree make() {
    std::vector<std::unique_ptr<Tree>> nodes(1000000);
    std::generate(nodes.begin(), nodes.end(), [] { return std::make_unique<Tree>(); });
    std::shuffle(nodes.begin(), nodes.end(), std::mt19937_64(2));
    for (std::size_t index = nodes.size() - 1; index > 0; --index) {
      Tree& parent = *nodes[(index - 1) / 2];
      nodes[index]->value = index;
      (index % 2 == 1 ? parent.left : parent.right) = std::move(nodes[index]);
    }
    return std::move(*nodes[0]);
  }
  std::uint64_t digest() const {
    return value + (left ? left->digest() * 3 : 1) + (right ? right->digest() * 5 : 2);
  }
  template <class Archive>
  void serialize(Archive& archive) {
    archive(value, left, right);
  }
};

}  // namespace bench

#endif
