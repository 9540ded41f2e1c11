// Restored matrices resize and are freed, and a sparse one's spare room is not in its snapshot.
#ifndef HPVM_TEST_MATRICES_HPP
#define HPVM_TEST_MATRICES_HPP

#include <Eigen/Core>
#include <Eigen/SparseCore>
#include <map>

#include "check.hpp"

struct Model {
  Eigen::MatrixXd dense = Eigen::MatrixXd::Constant(5, 4, 2);
  Eigen::Matrix<int, Eigen::Dynamic, 1, Eigen::DontAlign> unaligned = Eigen::VectorXi::Ones(3);
  Eigen::SparseMatrix<double> compressed{6, 6}, reserved{6, 6}, growing{6, 6};
  std::map<int, Eigen::Vector4d, std::less<>,
           Eigen::aligned_allocator<std::pair<const int, Eigen::Vector4d>>>
      poses;
};

inline hpvm::Snapshot<Model> make_model() {
  Model model;
  model.compressed.setIdentity();
  model.reserved.reserve(Eigen::VectorXi::Constant(6, 3));
  model.reserved.insert(2, 1) = 5;
  model.growing.insert(0, 0) = 1;
  model.poses[1].setOnes();
  return hpvm_do_snapshot(&model);
}

inline void check_matrices() {
  test::dirty(0xA5);
  const auto snapshot = make_model();
  test::dirty(0x3B);
  CHECK(test::same_bytes(snapshot.buf, make_model().buf));

  Model own;
  own.reserved.reserve(Eigen::VectorXi::Constant(6, 3));
  own.reserved.insert(2, 1) = 5;
  const auto changed = hpvm_do_snapshot(&own);
  changed.view()->reserved.coeffRef(2, 1) = 6;
  test::ok(hpvm::write_back(changed, &own));
  CHECK(own.reserved.sum() == 6);

  Model* model = test::ok(hpvm::restore(snapshot));
  snapshot.view()->dense(1, 1) = 9;
  snapshot.view()->compressed.coeffRef(2, 2) = 7;
  test::ok(hpvm::write_back(snapshot, model));
  model->dense.conservativeResize(50, 40);
  model->unaligned.conservativeResize(100);
  for (int row = 0; row < 6; ++row) {
    for (int column = 0; column < 6; ++column) {
      for (auto* matrix : {&model->compressed, &model->reserved, &model->growing}) {
        matrix->coeffRef(row, column) += 1;
      }
    }
    model->poses[row].setZero();
  }
  CHECK(model->dense(1, 1) == 9 && model->dense(4, 3) == 2 && model->unaligned[2] == 1);
  CHECK(model->compressed.sum() == 48 && model->reserved.sum() == 41 && model->growing.sum() == 37);
  delete model;

  const std::size_t size = snapshot.buf->total_size();
  CHECK(hpvm::open<Model>(snapshot.buf, size));
  snapshot.view()->compressed.innerIndexPtr()[3] = 6;
  CHECK(test::fails(hpvm::open<Model>(snapshot.buf, size), hpvm::ErrorCode::damaged,
                    "`Model.compressed"));
}

#endif
