// Without the Eigen patch: dense and sparse matrices, and their decompositions.
// flags: -isystem /usr/include/eigen3
#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <Eigen/SparseCholesky>

#include "check.hpp"

using Sparse = Eigen::SparseMatrix<double>;

struct Solvers {
  Eigen::MatrixXd dense;
  Sparse uncompressed{3, 3};
  Eigen::LDLT<Eigen::MatrixXd> ldlt;
  Eigen::PartialPivLU<Eigen::MatrixXd> lu;
  Eigen::SimplicialLLT<Sparse> sparse_llt;
  Eigen::Map<Eigen::VectorXd> column{nullptr, 0};
};

int main() {
  test::in_new_process<Solvers>(
      [] {
        Solvers all;
        all.dense = Eigen::Vector3d(1, 4, 16).asDiagonal();
        for (int i = 0; i < 3; ++i) {
          all.uncompressed.insert(i, i) = all.dense(i, i);
        }
        all.ldlt.compute(all.dense);
        all.lu.compute(all.dense);
        all.sparse_llt.compute(all.uncompressed);
        ::new (&all.column) Eigen::Map<Eigen::VectorXd>(&all.dense(0, 1), 3);
        return hpvm_do_snapshot(&all);
      },
      [](const Solvers& all) {
        const Eigen::VectorXd ones = Eigen::VectorXd::Ones(3);
        const Eigen::VectorXd right = all.uncompressed * ones;
        CHECK(!all.uncompressed.isCompressed() && right.sum() == 21 && all.column.sum() == 4);
        CHECK(all.ldlt.solve(right) == ones && all.lu.solve(right) == ones);
        CHECK(Eigen::VectorXd(all.sparse_llt.solve(right)) == ones);
      },
      test::Bytes::vary);
}
