// exact BUNDLE IMAGE: quotients and roots of floats have the host's bits.
#include "check.hpp"

#include <cmath>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <iterator>
#include <limits>
#include <random>
#include <string>
#include <vector>

HPVM_KERNEL void divide(float* all) {
  float* pair = all + 2 * hpvm::global_id();
  const float quotient = pair[0] / pair[1];
  pair[1] = std::sqrt(pair[0]);
  pair[0] = quotient;
}

namespace {

std::uint32_t bits_of(float value) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return std::isnan(value) ? ~0U : bits;
}

// A device may take the numbers below the normal ones for zero.
bool is_tiny(float value) { return std::fpclassify(value) == FP_SUBNORMAL; }

std::vector<float> pairs() {
  using Limits = std::numeric_limits<float>;
  const float edges[] = {
      0, -0.0F, 1, -3, Limits::min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
  std::vector<float> all;
  for (const float first : edges) {
    for (const float second : edges) {
      all.insert(all.end(), {first, second});
    }
  }
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  while (all.size() < 1 << 18) {
    const auto bits = static_cast<std::uint32_t>(random());
    float value = 0;
    std::memcpy(&value, &bits, sizeof value);
    all.push_back(is_tiny(value) ? 7 : value);
  }
  return all;
}

void check(const hpvm::DeviceProgram& program) {
  std::vector<float> on_host = pairs();
  std::vector<float> on_device = on_host;
  hpvm::run_on_host(on_host.size() / 2, divide, on_host.data());
  test::ok(program.launch("divide", on_host.size() / 2,
                          hpvm::host_array(on_device.data(), on_device.size())));
  for (std::size_t i = 0; i < on_host.size(); ++i) {
    CHECK(bits_of(on_device[i]) == bits_of(on_host[i]) ||
          (is_tiny(on_host[i]) && on_device[i] == 0));
  }
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const hpvm::Device device = test::ok(hpvm::Device::open_for(argv[1]));
  check(test::ok(device.load_file(argv[1])));
  std::ifstream file(argv[2], std::ios::binary);
  const std::string image(std::istreambuf_iterator<char>(file), {});
  check(test::ok(device.load_binary(image.data(), image.size())));
}
