// loader BUNDLE: code that is made at run time, and each way that loading fails. BUNDLE has no
// image for OpenCL.
#include <string>

#include "check.hpp"
#include "list.h"

using hpvm::ErrorCode;

namespace {

const std::string source = R"(#include <hpvm_dclib.h>
struct Node { long value; __global struct Node* next; };
__kernel void change(__global HpvmBuf* buf, long amount) {
  __global struct Node* node = use_on_device(struct Node, buf)->next;
  node->value = node->value + amount;
})";

long result_of(const hpvm::DeviceProgram& program) {
  const Node first = {0, hpvm_new<Node>(Node{6, nullptr})};
  auto snapshot = hpvm_do_snapshot(&first);
  hpvm_delete(first.next);
  test::ok(program.launch("change", 1, snapshot, 7L));
  return snapshot.view()->next->value;
}

std::string altered(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

void reloading(const hpvm::Device& device) {
  const hpvm::DeviceProgram sum = test::ok(device.load_source(source));
  CHECK(result_of(sum) == 13);
  const std::string text(sum.image().begin(), sum.image().end());
  const hpvm::DeviceProgram product = test::ok(
      device.load_source("\xEF\xBB\xBF" + altered(text, "+ amount", "OP amount\r\n"), "-DOP=*"));
  CHECK(result_of(product) == 42 && result_of(sum) == 13);
  const hpvm::ProgramBytes binary = test::ok(product.binary());
  CHECK(result_of(test::ok(device.load_binary(binary.data(), binary.size()))) == 42);

  const auto invalid = ErrorCode::invalid_argument;
  const Node node = {};
  CHECK(test::fails(sum.launch("other", 1), invalid, "no such kernel; choose among change"));
  CHECK(test::fails(sum.launch("change", 1, 1L), invalid, "takes 2 arguments, and got 1"));
  CHECK(test::fails(sum.launch("change", 1, hpvm_do_snapshot(&node), 7), invalid,
                    "argument 2 is i32, and its parameter is i64"));
}

void failures(const hpvm::Device& device, const char* foreign_bundle) {
  CHECK(test::fails(device.load_source(altered(source, "+ amount", "+ nothing")),
                    ErrorCode::build_failed, "undeclared identifier 'nothing'"));
  CHECK(test::contains(hpvm::Device::build_log(), ":5:"));
  CHECK(test::fails(device.load_file(foreign_bundle), ErrorCode::no_image,
                    "the bundle has nvptx64-nvidia-cuda sm_90; add --target spir"));
  CHECK(test::fails(device.load_ptx(".version 8.0"), ErrorCode::no_image, "PTX runs on CUDA"));
  CHECK(test::fails(device.load_file("/dev/zero"), ErrorCode::invalid_argument, "not a bundle"));
  CHECK(test::fails(device.load_file("/no/such"), ErrorCode::io, "/no/such"));
  CHECK(test::fails(device.load("\x10\xFF\x10\xAD\1\0\0\0", 8), ErrorCode::truncated, "bundle"));
  CHECK(test::fails(device.load_source(""), ErrorCode::invalid_argument, "empty"));
  CHECK(test::fails(hpvm::Device::open("abacus"), ErrorCode::no_device, "Choose among"));
  CHECK(test::fails(hpvm::Device::open(99), ErrorCode::no_device, "has the number 99"));
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const hpvm::DeviceList devices = test::ok(hpvm::Device::list());
  const hpvm::Device device = test::ok(hpvm::Device::open("opencl"));
  CHECK(std::string(devices[devices.size() - 1].api) == "opencl" && device.info().memory > 0);
  reloading(device);
  failures(device, argv[1]);
}
