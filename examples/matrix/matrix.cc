// matrix BUNDLE [DEVICE]: the MatrixXd example of hpvm-deepcopy's manual, with a real kernel.
// One source has both sides. `hetero-dc kernel` takes from it only what the kernel reaches.
#include <hpvm_dclib.hpp>

#include <Eigen/Core>
#include <cstdio>
#include <cstdlib>

using Eigen::MatrixXd;

// Each thread scales one column, and adds another matrix's.
HPVM_KERNEL void update(HpvmBuf* m1b, HpvmBuf* m2b, double factor) {
  auto& mat1d = *use_on_device<MatrixXd>(m1b);
  const auto& mat2d = *use_on_device<MatrixXd>(m2b);
  const auto column = static_cast<Eigen::Index>(hpvm::global_id());
  mat1d.col(column) = factor * mat1d.col(column) + mat2d.col(column);
  if (column == 1) {
    mat1d(0, 1) = 999;
  }
  done_use_on_device(m2b);
  done_use_on_device(m1b);
}

template <class T>
hpvm::Result<T> or_exit(hpvm::Result<T> result) {
  if (!result) {
    std::fprintf(stderr, "%s\n", result.error().message());
    std::exit(1);
  }
  return result;
}

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fprintf(stderr, "usage: matrix BUNDLE [DEVICE]\n");
    return 2;
  }
  MatrixXd mat1(2, 5);
  mat1 << 1, 2, 3, 4, 5, 6, 7, 8, 9, 10;
  const MatrixXd mat2 = MatrixXd::Constant(2, 5, 0.25);
  auto m1b = hpvm_do_snapshot(&mat1);
  const auto m2b = hpvm_do_snapshot(&mat2);

  const hpvm::Device device = *or_exit(hpvm::Device::open_for(argv[1], argc > 2 ? argv[2] : ""));
  const hpvm::DeviceProgram program = *or_exit(device.load_file(argv[1]));
  static_cast<void>(or_exit(program.launch("update", 5, m1b, m2b, 2.0)));

  const auto on_host = hpvm_do_snapshot(&mat1);
  hpvm::run_on_host(5, update, on_host.buf, m2b.buf, 2.0);

  const auto result = m1b.view();
  for (const auto& row : result->rowwise()) {
    std::printf("%g %g %g %g %g\n", row(0), row(1), row(2), row(3), row(4));
  }
  const bool is_same = *result == *on_host.view();
  std::printf("%s %s the host\n", device.info().name, is_same ? "matches" : "differs from");
  return is_same ? 0 : 1;
}
