// released save|check FILE: what the first release could store under Eigen 5, where it had no model
// for a dynamic matrix. A stored snapshot has these types, so they must never change.
#include <Eigen/LU>
#include <Eigen/SparseCore>
#include <memory>
#include <string_view>

#include "check.hpp"

struct Shape {
  virtual ~Shape() = default;
  virtual float size() const = 0;
};

struct Box final : Shape {
  Eigen::Vector3f sides{1, 2, 3};
  float size() const override { return sides.prod(); }
};

struct Scene {
  Eigen::Matrix<double, Eigen::Dynamic, 1, 0, 4, 1> bounded = Eigen::Vector4d::Ones();
  Eigen::SparseMatrix<float> sparse{3, 3};
  Eigen::PartialPivLU<Eigen::Matrix2d> lu{Eigen::Matrix2d{{0, 2}, {4, 0}}};
  std::unique_ptr<Shape> shape = std::make_unique<Box>();
  Eigen::MatrixXd skipped HPVM_SKIP = Eigen::MatrixXd::Ones(2, 2);
};

static void verify(const Scene& scene) {
  CHECK(scene.bounded.sum() == 4 && scene.sparse.sum() == 3 && scene.lu.determinant() == -8);
  CHECK(scene.shape->size() == 6 && scene.skipped.size() == 0);
}

int main(int count, char** arguments) {
  CHECK(count == 3);
  if (std::string_view(arguments[1]) == "save") {
    Scene scene;
    scene.sparse.setIdentity();
    test::ok(hpvm::save(hpvm_do_snapshot(&scene), arguments[2]));
    return 0;
  }
  const auto stored = test::ok(hpvm::load<Scene>(arguments[2]));
  verify(*stored.view());
  const std::unique_ptr<Scene> restored(test::ok(hpvm::restore(stored)));
  verify(*restored);
  stored.view()->bounded[0] = 2;
  test::ok(hpvm::write_back(stored, restored.get()));
  restored->sparse.insert(0, 2) = 1;
  CHECK(restored->bounded.sum() == 5 && restored->sparse.sum() == 4);
}
