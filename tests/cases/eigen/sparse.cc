// With the Eigen patch, sparse matrices are on the tracked heap, compressed or not.
// module: dclib-eigen
// flags: -std=c++17
// flags: -std=c++17 -mavx2
#include <Eigen/Sparse>

#include "check.hpp"

using Sparse = Eigen::SparseMatrix<double>;

struct System {
  Sparse compressed, uncompressed, empty;
  Eigen::SparseVector<float> vector{10};
  const double* values;
  const int* inner;
  const int* outer;
};

struct Skipping {
  Sparse sparse;
  Eigen::MatrixXd dense;
};
template <>
void hpvm_snapshot_custom<Skipping>(HpvmBuf&, Skipping* dst_obj, Skipping*) {
  CHECK(dst_obj->sparse.rows() == 0 && dst_obj->dense.size() == 0);
}

static Sparse diagonal() {
  Sparse matrix(6, 6);
  for (int i = 5; i >= 0; --i) {
    matrix.insert(i, i) = i + 1;
  }
  return matrix;
}

int main() {
  test::in_new_process<System>(
      [] {
        Sparse outside = diagonal();
        outside.makeCompressed();
        System system;
        system.compressed = outside;
        system.uncompressed.resize(6, 6);
        system.uncompressed.reserve(Eigen::VectorXi::Constant(6, 3));
        system.uncompressed.insert(4, 2) = 8;
        system.vector.insert(7) = 2;
        system.values = outside.valuePtr();
        system.inner = outside.innerIndexPtr();
        system.outer = outside.outerIndexPtr();
        return hpvm_do_snapshot(&system);
      },
      [](const System& system) {
        CHECK(system.compressed.isCompressed() && !system.uncompressed.isCompressed());
        CHECK((system.compressed * Eigen::VectorXd::Ones(6)).sum() == 21);
        CHECK(system.uncompressed.nonZeros() == 1 && system.uncompressed.coeff(4, 2) == 8);
        CHECK(system.empty.nonZeros() == 0 && system.vector.coeff(7) == 2);
        CHECK(system.values[5] == 6 && system.inner[5] == 5 && system.outer[6] == 6);
      },
      test::Bytes::vary);

  test::in_new_process<Skipping>(
      [] {
        const Skipping skipping{diagonal(), Eigen::MatrixXd::Ones(2, 2)};
        return hpvm_do_snapshot(&skipping);
      },
      [](const Skipping& copy) { CHECK(copy.sparse.nonZeros() == 0 && copy.dense.size() == 0); });
}
