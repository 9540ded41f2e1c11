// A CUDA source may use the types that a C++ source may, in its kernels and on its host side.
#include "support.cuh"

#include <Eigen/Core>
#include <map>
#include <memory>
#include <string>
#include <vector>

using Eigen::MatrixXd;

// The example of hpvm-deepcopy's manual.
HPVM_KERNEL void update(HpvmBuf* m1b, HpvmBuf* m2b) {
  auto& mat1d = *use_on_device<MatrixXd>(m1b);
  const auto& mat2d = *use_on_device<MatrixXd>(m2b);
  const auto column = static_cast<Eigen::Index>(hpvm::global_id());
  mat1d.col(column) = 2 * mat1d.col(column) + mat2d.col(column);
  done_use_on_device(m2b);
  done_use_on_device(m1b);
}

class Mesh {
 public:
  __host__ __device__ float& weight(std::size_t index) { return parts_[index].weight; }

 private:
  struct Part {
    float weight;
    std::string name;
  };
  std::vector<Part> parts_ = {{1, "a name too long to lie in its string"}, {2, "b"}};
};

struct Shape {
  virtual ~Shape() = default;
  virtual int sides() const = 0;
};

struct Square : Shape {
  int sides() const override { return static_cast<int>(corners.size()); }
  std::vector<int> corners = {1, 2, 3, 4};
};

namespace {

struct Model {
  Mesh mesh;
  std::vector<float> scales = {10, 100};
  std::map<std::string, int> counts = {{"one", 1}};
  std::shared_ptr<Shape> shape = std::make_shared<Square>();
  const float* offsets HPVM_COUNT(2) = nullptr;
  const Mesh& own_mesh = mesh;
  int (*pairs)[2] = hpvm_new_arr<int[2]>(3);
};

}  // namespace

HPVM_KERNEL void scale(HpvmBuf* buf) {
  Model& model = *use_on_device<Model>(buf);
  model.mesh.weight(hpvm::global_id()) *=
      model.scales[hpvm::global_id()] + model.offsets[hpvm::global_id()];
  done_use_on_device(buf);
}

int main() {
  const MatrixXd mat1 = MatrixXd::Random(3, 64);
  const MatrixXd mat2 = MatrixXd::Random(3, 64);
  const auto m1b = test::ok(hpvm::upload_cuda(nullptr, hpvm_do_snapshot(&mat1)));
  const test::RawCopy<MatrixXd> m2b(hpvm_do_snapshot(&mat2));
  update<<<2, 32>>>(m1b.buf(), m2b.buf());
  const auto result = test::ok(hpvm::download(m1b));
  CHECK(*result.view() == 2 * mat1 + mat2);

  const float offsets[] = {1, 2};
  Model original;
  original.offsets = offsets;
  const auto snapshot = hpvm_do_snapshot(&original);
  CHECK(test::fails(hpvm::upload_cuda(nullptr, snapshot), hpvm::ErrorCode::vtable_pointer,
                    "`Model.shape` has a `Square`"));
  hpvm::UploadOptions options;
  options.accept_vtables = true;
  const auto on_device = test::ok(hpvm::upload_cuda(nullptr, snapshot, options));
  scale<<<1, 2>>>(on_device.buf());
  const std::unique_ptr<Model> model(test::ok(hpvm::restore(test::ok(hpvm::download(on_device)))));
  CHECK(model->mesh.weight(0) == 11 && model->mesh.weight(1) == 204);
  CHECK(&model->own_mesh == &model->mesh && model->pairs[2][1] == 0);
  CHECK(model->shape->sides() == 4 && model->counts.at("one") == 1);
}
