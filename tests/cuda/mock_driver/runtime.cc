// The part of CUDA's runtime that the cases and their compilers call.
#include <cuda_runtime_api.h>

#include <cstring>
#include <map>
#include <string>

#include "machine.hpp"

namespace {

struct Configuration {
  dim3 grid, block;
  std::size_t shared = 0;
  void* stream = nullptr;
};
thread_local Configuration pushed;

std::map<const void*, std::string>& kernel_names() {
  static std::map<const void*, std::string> names;
  return names;
}

// The two interfaces number their errors alike.
template <class Call>
cudaError_t in_context(Call call) {
  mock::current_context() = mock::primary_context();
  return static_cast<cudaError_t>(call());
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

void** __cudaRegisterFatBinary(void* binary) { return static_cast<void**>(binary); }
void __cudaRegisterFatBinaryEnd(void** /*binary*/) {}
void __cudaUnregisterFatBinary(void** /*binary*/) {}
void __cudaRegisterFunction(void** /*binary*/, const char* stub, char* name) {
  kernel_names()[stub] = name;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared, void* stream) {
  pushed = {grid, block, shared, stream};
  return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared,
                                       void** stream) {
  *grid = pushed.grid;
  *block = pushed.block;
  *shared = pushed.shared;
  *stream = pushed.stream;
  return cudaSuccess;
}
}
// NOLINTEND(bugprone-reserved-identifier)

cudaError_t cudaLaunchKernel(const void* func, dim3 gridDim, dim3 blockDim, void** args,
                             std::size_t /*sharedMem*/, cudaStream_t /*stream*/) {
  const mock::Kernel kernel = mock::find_kernel(kernel_names().at(func).c_str());
  return in_context([&] {
    return mock::launch(kernel, {gridDim.x, gridDim.y, gridDim.z},
                        {blockDim.x, blockDim.y, blockDim.z}, args);
  });
}

cudaError_t cudaMalloc(void** devPtr, std::size_t size) {
  return in_context([&] { return mock::allocate(devPtr, size); });
}

cudaError_t cudaFree(void* devPtr) {
  return in_context([&] { return mock::release(devPtr); });
}

cudaError_t cudaMemcpy(void* dst, const void* src, std::size_t count, cudaMemcpyKind kind) {
  const void* on_device = kind == cudaMemcpyHostToDevice ? dst : src;
  return in_context(
      [&] { return mock::access(on_device, count, [&] { std::memcpy(dst, src, count); }); });
}

cudaError_t cudaMemset(void* devPtr, int value, std::size_t count) {
  return in_context(
      [&] { return mock::access(devPtr, count, [&] { std::memset(devPtr, value, count); }); });
}

cudaError_t cudaDeviceSynchronize() { return in_context(mock::status); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned /*flags*/) {
  *pStream = reinterpret_cast<cudaStream_t>(&pushed);
  return in_context(mock::status);
}

cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) { return in_context(mock::status); }
