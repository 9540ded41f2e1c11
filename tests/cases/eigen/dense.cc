// With the Eigen patch, dense matrices are on the tracked heap, with and without AVX.
// module: dclib-eigen
// flags: -std=c++17
// flags: -std=c++17 -mavx2
#include <Eigen/Geometry>

#include "check.hpp"
#include "containers.hpp"

struct Model {
  Eigen::MatrixXd dynamic;
  Eigen::Matrix<float, 3, Eigen::Dynamic, Eigen::RowMajor> rows;
  Eigen::ArrayXi empty;
  Eigen::Matrix4d fixed;
  Eigen::Quaterniond rotation;
  Vector<Eigen::VectorXf> vectors;
  double* element;
  double* left_behind;
};

int main() {
  test::in_new_process<Model>(
      [] {
        Eigen::VectorXd outside = Eigen::VectorXd::LinSpaced(4, 0, 3);
        Model model;
        model.dynamic = Eigen::MatrixXd::Constant(2, 2, 1);
        model.dynamic.conservativeResizeLike(Eigen::MatrixXd::Constant(9, 7, 2));
        model.rows = Eigen::MatrixXf::Identity(3, 5);
        model.fixed = Eigen::Matrix4d::Identity() * 3;
        model.rotation.setIdentity();
        for (int size = 0; size < 20; ++size) {
          model.vectors.emplace_back(Eigen::VectorXf::Ones(size));
        }
        model.element = &model.dynamic(1, 1);
        model.left_behind = outside.data();
        return hpvm_do_snapshot(&model);
      },
      [](Model& model) {
        CHECK(model.dynamic.rows() == 9 && model.dynamic.sum() == 122);
        CHECK(model.rows.cols() == 5 && model.rows.sum() == 3 && model.empty.size() == 0);
        CHECK((model.fixed * model.fixed).trace() == 36 && model.rotation.w() == 1);
        for (Eigen::VectorXf& vector : model.vectors) {
          vector += vector;
          CHECK(vector.sum() == static_cast<float>(2 * vector.size()));
        }
        CHECK(model.element == &model.dynamic(1, 1) && model.left_behind[3] == 3);
      });
}
