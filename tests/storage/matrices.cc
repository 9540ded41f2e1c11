// The same as zoo.cc, for Eigen. Stored snapshots have these types, so they must never change.
#include <Eigen/Core>
#include <Eigen/SparseCore>
#include <string_view>

#include "check.hpp"

struct Matrices {
  Eigen::MatrixXd dense = Eigen::MatrixXd::Identity(2, 3);
  Eigen::Vector3f fixed{1, 2, 3};
  Eigen::SparseMatrix<float> sparse{3, 3};
};

int main(int count, char** arguments) {
  CHECK(count == 3);
  Matrices original;
  original.sparse.insert(2, 1) = 5;
  if (std::string_view(arguments[1]) == "save") {
    test::ok(hpvm::save(hpvm_do_snapshot(&original), arguments[2]));
    return 0;
  }
  const auto stored = test::ok(hpvm::map<Matrices>(arguments[2]));
  const auto view = stored.view();
  CHECK(view->dense == original.dense && view->fixed == original.fixed);
  CHECK(view->sparse.nonZeros() == 1 && view->sparse.coeff(2, 1) == 5);
}
