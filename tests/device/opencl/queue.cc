// queue helpers|copies GROUPS PROGRAM [OPTIONS]: a program with OpenCL host code of its own.
// PROGRAM has the kernels of list.cl, as source or, if its name ends in .bc, as SPIR.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "check.hpp"
#include "list.h"

namespace {

constexpr std::size_t group_size = 32;

struct Driver {
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_program program = nullptr;
  std::size_t length = 0;

  void build(const std::string& path, const char* options) {
    cl_platform_id platform = nullptr;
    CHECK(clGetPlatformIDs(1, &platform, nullptr) == CL_SUCCESS);
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) == CL_SUCCESS);
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    std::ifstream file(path, std::ios::binary);
    const std::string code(std::istreambuf_iterator<char>(file), {});
    const char* text = code.data();
    const auto* bytes = reinterpret_cast<const unsigned char*>(text);
    const std::size_t size = code.size();
    program = path.substr(path.size() - 3) == ".bc"
                  ? clCreateProgramWithBinary(context, 1, &device, &size, &bytes, nullptr, nullptr)
                  : clCreateProgramWithSource(context, 1, &text, &size, nullptr);
    const cl_int status = clBuildProgram(program, 1, &device, options, nullptr, nullptr);
    char log[16384] = {};
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, nullptr);
    test::check(status == CL_SUCCESS, log, __FILE__, __LINE__);
  }

  void launch(cl_command_queue queue, const char* name, cl_mem memory) const {
    cl_kernel kernel = clCreateKernel(program, name, nullptr);
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &memory) == CL_SUCCESS);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &length, &group_size, 0, nullptr,
                                 nullptr) == CL_SUCCESS);
    clReleaseKernel(kernel);
  }
};

hpvm::Snapshot<List> make_snapshot(std::size_t length) {
  std::vector<Node> nodes(length);
  for (std::size_t i = 0; i < length; ++i) {
    nodes[i] = {1000000, i + 1 < length ? &nodes[i + 1] : nullptr};
  }
  const List list = {
      static_cast<long>(length), nodes.data(), nodes.data(), {'m', &nodes[length / 2]}};
  return hpvm_do_snapshot(&list);
}

void check_both_kernels_ran(const hpvm::Snapshot<List>& snapshot) {
  const auto list = test::ok(hpvm::open<List>(snapshot.buf, snapshot.buf->total_size()));
  long expected = list->count;
  for (const Node* node = list->first; node != nullptr; node = node->next, --expected) {
    CHECK(node->value == 1000000 + (expected == list->count ? list->count / 2 : expected));
  }
  CHECK(expected == 0 && list->middle.node == &list->nodes[list->count / 2]);
}

void with_the_helpers(const Driver& driver, cl_command_queue_properties properties) {
  cl_command_queue queue = clCreateCommandQueue(driver.context, driver.device, properties, nullptr);
  const auto on_device = test::ok(hpvm::upload_opencl(queue, make_snapshot(driver.length)));
  driver.launch(queue, "add_next_index", on_device.mem());
  clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr);
  driver.launch(queue, "reverse", on_device.mem());
  check_both_kernels_ran(test::ok(hpvm::download(on_device)));

  const std::vector<long> numbers = {1, 2, 3};
  const auto other = test::ok(hpvm::upload_opencl(queue, hpvm_do_snapshot(&numbers)));
  driver.launch(queue, "add_next_index", other.mem());
  clReleaseCommandQueue(queue);
  CHECK(test::fails(hpvm::download(other), hpvm::ErrorCode::wrong_type, "kernel"));
  const auto unharmed = test::ok(hpvm::download(other));
  CHECK(*unharmed.view() == numbers);
}

// Each kernel finds the snapshot at a new address, and its work-items relocate it.
void with_plain_copies(const Driver& driver) {
  cl_command_queue queue = clCreateCommandQueue(driver.context, driver.device, 0, nullptr);
  const auto snapshot = make_snapshot(driver.length);
  const std::size_t size = snapshot.buf->total_size();
  cl_mem first = clCreateBuffer(driver.context, CL_MEM_COPY_HOST_PTR, size, snapshot.buf, nullptr);
  cl_mem second = clCreateBuffer(driver.context, CL_MEM_READ_WRITE, size, nullptr, nullptr);
  const char junk = 'x';
  driver.launch(queue, "add_next_index", first);
  clEnqueueCopyBuffer(queue, first, second, 0, 0, size, 0, nullptr, nullptr);
  clEnqueueFillBuffer(queue, first, &junk, 1, 0, size, 0, nullptr, nullptr);
  driver.launch(queue, "reverse", second);
  clEnqueueReadBuffer(queue, second, CL_TRUE, 0, size, snapshot.buf, 0, nullptr, nullptr);
  check_both_kernels_ran(snapshot);
  clReleaseMemObject(first);
  clReleaseMemObject(second);
  clReleaseCommandQueue(queue);
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc >= 4);
  Driver driver;
  driver.length = group_size * std::stoul(argv[2]);
  driver.build(argv[3], argv[4]);
  if (std::string(argv[1]) == "helpers") {
    with_the_helpers(driver, 0);
    with_the_helpers(driver, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    CHECK(test::fails(hpvm::upload_opencl(nullptr, make_snapshot(2)),
                      hpvm::ErrorCode::invalid_argument, "the queue is null"));
  } else {
    // A race shows only now and then.
    for (int round = 0; round < (driver.length > 1000 ? 50 : 1); ++round) {
      with_plain_copies(driver);
    }
  }
}
