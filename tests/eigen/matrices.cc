// matrices save|check any|fixed FILE. Stored snapshots have these types, so they must never change.
#include <Eigen/Geometry>
#include <Eigen/SparseCore>
#include <array>
#include <complex>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "check.hpp"

using Eigen::Dynamic;
using Sparse = Eigen::SparseMatrix<double>;

template <class T>
struct Named {
  int name = 7;
  T value;
};

// A sparse matrix and a dense one that go through the same steps.
struct Twins {
  static constexpr int order = 7;
  Sparse sparse{order, order};
  Eigen::MatrixXd dense = Eigen::MatrixXd::Zero(order, order);
  std::uint32_t state = 0;

  int draw(int limit) {
    state = state * 1664525 + 1013904223;
    return static_cast<int>(state >> 16) % limit;
  }

  void step() {
    const int row = draw(order);
    const int column = draw(order);
    switch (draw(12)) {
      case 0:
        sparse.makeCompressed();
        break;
      case 1:
        sparse.reserve(Eigen::VectorXi::Constant(order, row));
        break;
      case 2:
        sparse.uncompress();
        break;
      case 3:
        sparse.conservativeResize(order, order + 1 + row);
        sparse.conservativeResize(order, order);
        break;
      default:
        sparse.coeffRef(row, column) += 1;
        dense(row, column) += 1;
    }
  }

  bool agree() const { return sparse.toDense() == dense; }
};

// Its layout is the same at every vector width.
struct AnyWidth {
  Eigen::MatrixXd dynamic, empty;
  Eigen::Matrix<float, 3, Dynamic, Eigen::RowMajor> wide;
  Eigen::Matrix<int, Dynamic, 1, Eigen::DontAlign> unaligned;
  Eigen::ArrayXf array;
  Eigen::Vector3d small{1, 2, 3};
  Eigen::SparseMatrix<std::complex<float>, Eigen::RowMajor, long> complex{4, 5};
  Eigen::SparseVector<float> vector{100};
  Sparse none;
  std::vector<Twins> twins;
  std::map<int, Named<Eigen::VectorXd>> named;
  std::optional<Eigen::VectorXd> optional;
  std::shared_ptr<Named<Sparse>> shared;
  Eigen::PermutationMatrix<Dynamic> permutation;
  Eigen::DiagonalMatrix<double, Dynamic> diagonal;
  const double* element = nullptr;
  std::optional<Eigen::Map<Eigen::VectorXd, 0, Eigen::InnerStride<>>> row;
  std::optional<Eigen::Ref<Eigen::MatrixXd>> corner;
  std::optional<Eigen::Map<Sparse>> mapped;

  void fill() {
    dynamic = Eigen::MatrixXd::Constant(9, 7, 2);
    wide.setOnes(3, 20);
    unaligned.setConstant(3, 4);
    array.setConstant(33, 3);
    complex.insert(3, 4) = {1, 2};
    complex.makeCompressed();
    vector.insert(70) = 2;
    twins.resize(40);
    for (std::uint32_t index = 0; index < twins.size(); ++index) {
      twins[index].state = index;
      for (std::uint32_t steps = 0; steps < index; ++steps) {
        twins[index].step();
      }
    }
    named[1].value.setOnes(17);
    optional = named[1].value;
    shared = std::make_shared<Named<Sparse>>();
    shared->value.resize(5, 5);
    shared->value.setIdentity();
    permutation.setIdentity(4);
    permutation.applyTranspositionOnTheRight(0, 3);
    diagonal.setIdentity(6);
    element = &dynamic(1, 1);
    row.emplace(&dynamic(2, 0), 7, Eigen::InnerStride<>(9));
    corner.emplace(dynamic.bottomRightCorner(2, 3));
    Sparse& unit = shared->value;
    mapped.emplace(5, 5, 5, unit.outerIndexPtr(), unit.innerIndexPtr(), unit.valuePtr());
  }

  void verify() const {
    CHECK(dynamic.cols() == 7 && dynamic.sum() == 126 && empty.size() == 0 && small.z() == 3);
    CHECK(wide.sum() == 60 && unaligned.sum() == 12 && array.sum() == 99);
    CHECK(complex.coeff(3, 4).imag() == 2 && vector.coeff(70) == 2 && none.nonZeros() == 0);
    int compressed = 0;
    for (const Twins& pair : twins) {
      CHECK(pair.agree());
      compressed += pair.sparse.isCompressed() ? 1 : 0;
    }
    CHECK(twins.size() == 40 && compressed > 0 && compressed < 40);
    CHECK(named.at(1).value.sum() == 17 && optional && optional->sum() == 17);
    CHECK(shared->name == 7 && shared->value.sum() == 5 && element == &dynamic(1, 1));
    CHECK(permutation.indices()[0] == 3 && diagonal.diagonal().sum() == 6);
    CHECK(row && &row->coeffRef(6) == &dynamic(2, 6));
    CHECK(corner && &corner->coeffRef(1, 2) == &dynamic(8, 6));
    CHECK(mapped && mapped->coeff(4, 4) == 1 && mapped->valuePtr() == shared->value.valuePtr());
  }

  void change() {
    dynamic.conservativeResize(90, 70);
    empty.setOnes(5, 5);
    wide.conservativeResize(3, 1);
    unaligned.conservativeResize(1000);
    array.resize(0);
    CHECK(dynamic(8, 6) == 2 && wide.sum() == 3 && unaligned[2] == 4);
    complex.conservativeResize(40, 50);
    complex.insert(39, 0) = 1;
    none.resize(30, 30);
    for (int index = 0; index < 30; ++index) {
      vector.insert(index) = 1;
      none.insert(index, 0) = 1;
    }
    CHECK(complex.sum().real() == 2 && vector.sum() == 32 && none.sum() == 30);
    for (Twins& pair : twins) {
      for (int steps = 0; steps < 30; ++steps) {
        pair.step();
        CHECK(pair.agree());
      }
    }
  }
};

// Eigen aligns these for the vector instructions.
struct OneWidth {
  Eigen::Matrix4d fixed = Eigen::Matrix4d::Identity() * 3;
  Eigen::Array<float, 2, 8, Eigen::RowMajor> array = decltype(array)::Constant(2);
  Eigen::Matrix<double, Dynamic, Dynamic, 0, 4, 4> bounded = Eigen::Matrix4d::Ones();
  Eigen::Quaterniond rotation{0, 1, 0, 0};
  Named<std::array<Eigen::Isometry3d, 1>> poses{7, {Eigen::Isometry3d::Identity()}};
  std::vector<Eigen::Vector4d> points;
  Eigen::Matrix<Eigen::Vector4d, Dynamic, 1> nested;
  Eigen::PartialPivLU<Eigen::Matrix2d> lu{Eigen::Matrix2d{{0, 2}, {4, 0}}};

  void fill() {
    bounded.resize(2, 3);
    poses.value[0].translation().x() = 5;
    points.assign(3, Eigen::Vector4d::Ones());
    nested.resize(3);
    nested.fill(Eigen::Vector4d::Ones());
  }

  void verify() const {
    CHECK(fixed.sum() == 12 && array.sum() == 32 && bounded.rows() == 2 && bounded.sum() == 6);
    CHECK((rotation * rotation).w() == -1 && poses.value[0].matrix().sum() == 9);
    CHECK(points.at(2).sum() == 4 && nested[2].sum() == 4);
    CHECK(lu.determinant() == -8 && lu.permutationP().indices()[0] == 1);
  }

  void change() {
    bounded.setOnes(4, 4);
    points.resize(50, Eigen::Vector4d::Zero());
    nested.conservativeResize(50);
    CHECK(bounded.sum() == 16 && points[2].sum() == 4 && nested[2].sum() == 4);
  }
};

template <class T>
static void run(std::string_view command, const char* path) {
  if (command == "save") {
    const auto original = std::make_unique<T>();
    original->fill();
    test::ok(hpvm::save(hpvm_do_snapshot(original.get()), path));
    return;
  }
  const auto mapped = test::ok(hpvm::map<T>(path));
  mapped.view()->verify();
  const auto loaded = test::ok(hpvm::load<T>(path));
  test::ok(hpvm::open<T>(loaded.buf, loaded.buf->total_size()))->verify();
  const std::unique_ptr<T> restored(test::ok(hpvm::restore(loaded)));
  restored->verify();
  test::ok(hpvm::write_back(loaded, restored.get()));
  restored->change();
  delete test::ok(hpvm::restore(loaded));
}

int main(int count, char** arguments) {
  CHECK(count == 4);
  (std::string_view(arguments[2]) == "any" ? run<AnyWidth> : run<OneWidth>)(arguments[1],
                                                                            arguments[3]);
}
