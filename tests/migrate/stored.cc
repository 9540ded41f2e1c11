// stored FOLDER reads the samples of storage/names.cc and storage/matrices.cc as later types.
#include <Eigen/Core>
#include <Eigen/SparseCore>
#include <array>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "migrate.hpp"

struct HPVM_WAS(Names) Register {
  std::deque<double> numbers;
  std::vector<std::optional<std::string>> entries HPVM_WAS(names);
  std::string title = "untitled";
};

struct Matrices {
  Eigen::SparseMatrix<double> sparse;
  Eigen::Matrix2d added = Eigen::Matrix2d::Identity();
  Eigen::VectorXf empty;
  Eigen::Vector3d fixed;
  Eigen::MatrixXf dense;
};

int main(int /*count*/, char** arguments) {
  const std::string folder = arguments[1];
  const auto names = test::ok(hpvm::load<Register>(folder + "/names.hpvm", test::migrating()));
  const auto own = names.view();
  CHECK(own->entries.size() == 2050 && own->entries[9] == std::string(50, 'n'));
  CHECK(own->numbers == std::deque<double>{1, 2, 3} && own->title == "untitled");

  const auto stored = test::ok(hpvm::map<Matrices>(folder + "/matrices.hpvm", test::migrating()));
  const std::unique_ptr<Matrices> matrices(test::ok(hpvm::restore(stored)));
  CHECK(matrices->dense == Eigen::MatrixXf::Identity(2, 3) && matrices->empty.size() == 0);
  CHECK(matrices->fixed == Eigen::Vector3d(1, 2, 3) && matrices->added.isIdentity());
  matrices->sparse.insert(0, 0) = 1;
  CHECK(matrices->sparse.sum() == 6 && matrices->sparse.coeff(2, 1) == 5);
}
