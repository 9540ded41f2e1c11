// mathematics BUNDLE DEVICE: <cmath>, <complex> and Eigen give a kernel what they give the host.
#include "check.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Geometry>
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>

struct World {
  char before_aligned = 0;
  Eigen::Matrix4f turn = Eigen::Affine3f(Eigen::AngleAxisf(1, Eigen::Vector3f::UnitZ())).matrix();
  std::complex<double> wave = {1, 2};
  std::array<double, 40> real = {};
};

template <class Real>
void functions(Real x, double* to) {
  const Real y = x + 1;
  Real whole = 0;
  int exponent = 0;
  const Real fractions = std::modf(9 * y, &whole) + std::frexp(9 * y, &exponent);
  const Real all[] = {std::sin(x) + std::cos(y),
                      std::tan(x) + fractions + std::scalbn(whole, exponent),
                      std::asin(x) + std::acos(x),
                      std::atan(y) + std::atan2(x, y),
                      std::sinh(x) + std::cosh(y),
                      std::tanh(x) + std::atanh(x),
                      std::asinh(x) + std::acosh(y),
                      std::exp(x) + std::exp2(y) + std::expm1(x),
                      std::log(y) + std::log2(y),
                      std::log10(y) + std::log1p(x) + std::logb(y),
                      std::sqrt(y) + std::cbrt(y),
                      std::pow(y, x) + std::hypot(x, y),
                      std::erf(x) + std::erfc(y),
                      std::tgamma(y) + std::lgamma(x),
                      std::fmod(y, x) + std::fdim(y, x) + std::remainder(y, x),
                      std::floor(y) + std::ceil(y) + std::round(y) + std::trunc(y) +
                          std::fmax(x, -y) + std::abs(-x),
                      std::fma(x, y, x) + std::ldexp(x, 3) + std::nextafter(x, y),
                      static_cast<Real>(std::lround(9 * y) + std::lrint(5 * y))};
  std::copy(std::begin(all), std::end(all), to);
}

HPVM_KERNEL void mathematics(HpvmBuf* buf, double x) {
  World& world = *use_on_device<World>(buf);
  world.wave = world.wave * world.wave / std::complex<double>(x, 1);
  world.wave += std::sqrt(world.wave) / std::abs(std::exp(world.wave));
  functions(x, &world.real[0]);
  functions(static_cast<float>(x), &world.real[18]);
  const Eigen::Vector4f turned = world.turn.inverse() * Eigen::Vector4f(1, 2, 3, 1);
  const Eigen::Matrix4f square = world.turn * world.turn.transpose() * 2;
  Eigen::Map<Eigen::Vector4d>(world.real.data() + 36) =
      square.llt().solve(turned.normalized()).cast<double>();
  done_use_on_device(buf);
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const World original;
  auto on_device = hpvm_do_snapshot(&original);
  const auto on_host = hpvm_do_snapshot(&original);
  const hpvm::DeviceProgram program =
      test::ok(test::ok(hpvm::Device::open(argv[2])).load_file(argv[1]));
  test::ok(program.launch("mathematics", 1, on_device, 0.37));
  hpvm::run_on_host(1, mathematics, on_host.buf, 0.37);

  const auto result = on_device.view();
  const auto expected = on_host.view();
  CHECK(std::abs(result->wave / expected->wave - 1.0) < 1e-13 && result->wave != original.wave);
  for (std::size_t i = 0; i < result->real.size(); ++i) {
    CHECK(expected->real[i] != 0);
    CHECK(std::abs(result->real[i] / expected->real[i] - 1) < (i < 18 ? 1e-13 : 1e-5));
  }
}
