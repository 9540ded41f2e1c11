// ptx BUNDLE [--load-only]: loads a kernel, alters its PTX, and loads that.
#include "check.hpp"

#include <string>
#include <string_view>
#include <vector>

using hpvm::ErrorCode;

HPVM_KERNEL void fill(HpvmBuf* buf) {
  (*use_on_device<std::vector<int>>(buf))[hpvm::global_id()] = 123456;
  done_use_on_device(buf);
}

namespace {

int result_of(const hpvm::DeviceProgram& program) {
  const std::vector<int> zeros(100);
  auto snapshot = hpvm_do_snapshot(&zeros);
  test::ok(program.launch("fill", zeros.size(), snapshot));
  return snapshot.view()->back();
}

std::string binary_of(const hpvm::DeviceProgram& program) {
  const hpvm::ProgramBytes bytes = test::ok(program.binary());
  return {bytes.begin(), bytes.end()};
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  const hpvm::Device device = test::ok(hpvm::Device::open("cuda"));
  const hpvm::DeviceProgram first = test::ok(device.load_file(argv[1]));
  CHECK(result_of(first) == 123456);

  std::string ptx(first.image().begin(), first.image().end());
  ptx.replace(ptx.find("123456"), 6, "654321");
  const std::string cubin = binary_of(test::ok(device.load_ptx(ptx)));
  const int altered = 654321;
  const std::string_view constant(reinterpret_cast<const char*>(&altered), sizeof altered);
  CHECK(cubin.find(constant) != std::string::npos);
  CHECK(binary_of(first).find(constant) == std::string::npos);
  const hpvm::DeviceProgram second = test::ok(device.load_binary(cubin.data(), cubin.size()));
  if (argc == 2) {
    CHECK(result_of(second) == altered && result_of(first) == 123456);
  }

  CHECK(test::fails(second.launch("other", 1), ErrorCode::invalid_argument, "no such kernel"));
  CHECK(test::fails(device.load_binary(cubin.data(), cubin.size() - 1), ErrorCode::truncated,
                    "cut short"));
  CHECK(test::fails(device.load_source("__kernel void k() {}"), ErrorCode::no_image, "OpenCL C"));
  ptx.replace(ptx.find("654321"), 6, "%nothing");
  CHECK(test::fails(device.load_ptx(ptx), ErrorCode::build_failed, "%nothing"));
  CHECK(test::contains(hpvm::Device::build_log(), "%nothing"));
}
