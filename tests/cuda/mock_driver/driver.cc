// The part of CUDA's driver that libdclib calls. The toolkit's header checks each signature, and
// its ptxas compiles the PTX.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "machine.hpp"

using mock::current_context;
using mock::primary_context;
using mock::status;

struct CUlinkState_st {
  char* log = nullptr;
  std::size_t log_size = 0;
  std::string cubin;
};

namespace {

thread_local std::vector<CUcontext> outer_contexts;

void* pointer(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

template <class T, class Value>
CUresult answer(T* to, Value value) {
  *to = value;
  return CUDA_SUCCESS;
}

std::string take_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  unlink(path.c_str());
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace

CUresult cuInit(unsigned /*Flags*/) { return CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult /*error*/, const char** pStr) {
  return answer(pStr, "the mock driver's");
}

CUresult cuDeviceGetCount(int* count) { return answer(count, 1); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return answer(device, ordinal); }
CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice /*dev*/) { return answer(bytes, 1U << 30); }
CUresult cuDeviceGetName(char* name, int len, CUdevice /*dev*/) {
  std::snprintf(name, static_cast<std::size_t>(len), "mock GPU");
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice /*dev*/) {
  return attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? answer(pi, 9)
         : attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? answer(pi, 0)
                                                                  : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice /*dev*/) {
  return answer(pctx, primary_context());
}
CUresult cuDevicePrimaryCtxRelease(CUdevice /*dev*/) { return CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext* pctx) { return answer(pctx, current_context()); }
CUresult cuCtxSetCurrent(CUcontext ctx) { return answer(&current_context(), ctx); }
CUresult cuCtxPushCurrent(CUcontext ctx) {
  outer_contexts.push_back(current_context());
  return cuCtxSetCurrent(ctx);
}
CUresult cuCtxPopCurrent(CUcontext* pctx) {
  *pctx = current_context();
  current_context() = outer_contexts.back();
  outer_contexts.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext* pctx) {
  const bool is_default =
      hStream == nullptr || hStream == CU_STREAM_LEGACY || hStream == CU_STREAM_PER_THREAD;
  *pctx = is_default ? current_context() : primary_context();
  return *pctx == nullptr ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}
CUresult cuStreamSynchronize(CUstream /*hStream*/) { return status(); }

CUresult cuMemAlloc(CUdeviceptr* dptr, std::size_t bytesize) {
  void* address = nullptr;
  const CUresult result = mock::allocate(&address, bytesize);
  *dptr = reinterpret_cast<CUdeviceptr>(address);
  return result;
}
CUresult cuMemFree(CUdeviceptr dptr) { return mock::release(pointer(dptr)); }
CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void* srcHost, std::size_t ByteCount,
                           CUstream /*hStream*/) {
  void* to = pointer(dstDevice);
  return mock::access(to, ByteCount, [&] { std::memcpy(to, srcHost, ByteCount); });
}
CUresult cuMemcpyDtoHAsync(void* dstHost, CUdeviceptr srcDevice, std::size_t ByteCount,
                           CUstream /*hStream*/) {
  const void* from = pointer(srcDevice);
  return mock::access(from, ByteCount, [&] { std::memcpy(dstHost, from, ByteCount); });
}

CUresult cuLinkCreate(unsigned numOptions, CUjit_option* options, void** optionValues,
                      CUlinkState* stateOut) {
  *stateOut = new CUlinkState_st;
  for (unsigned i = 0; i < numOptions; ++i) {
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER) {
      (*stateOut)->log = static_cast<char*>(optionValues[i]);
    } else if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
      (*stateOut)->log_size = reinterpret_cast<std::size_t>(optionValues[i]);
    }
  }
  return status();
}

// Its files are in the working directory.
CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void* data, std::size_t size,
                       const char* /*name*/, unsigned /*numOptions*/, CUjit_option* /*options*/,
                       void** /*optionValues*/) {
  const char* text = static_cast<char*>(data);
  if (type != CU_JIT_INPUT_PTX || std::strlen(text) + 1 != size) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const std::string stem = "mock-cuda." + std::to_string(gettid());
  std::ofstream(stem + ".ptx") << text;
  const std::string command = "LD_PRELOAD= \"$CUDA_PATH/bin/ptxas\" -arch=sm_90 " + stem +
                              ".ptx -o " + stem + ".cubin 2>" + stem + ".log";
  const int result = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  take_file(stem + ".ptx");
  state->cubin = take_file(stem + ".cubin");
  std::snprintf(state->log, state->log_size, "%s", take_file(stem + ".log").c_str());
  return result == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_PTX;
}
CUresult cuLinkComplete(CUlinkState state, void** cubinOut, std::size_t* sizeOut) {
  *cubinOut = state->cubin.data();
  return answer(sizeOut, state->cubin.size());
}
CUresult cuLinkDestroy(CUlinkState state) {
  delete state;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  *module = reinterpret_cast<CUmodule>(primary_context());
  return std::memcmp(image, "\177ELF", 4) == 0 ? status() : CUDA_ERROR_INVALID_IMAGE;
}
CUresult cuModuleUnload(CUmodule /*hmod*/) { return status(); }
CUresult cuModuleGetFunction(CUfunction* hfunc, CUmodule /*hmod*/, const char* name) {
  *hfunc = reinterpret_cast<CUfunction>(mock::find_kernel(name));
  return *hfunc == nullptr ? CUDA_ERROR_NOT_FOUND : status();
}
CUresult cuFuncGetAttribute(int* pi, CUfunction_attribute attrib, CUfunction /*hfunc*/) {
  return attrib == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? answer(pi, 1024)
                                                           : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned /*sharedMemBytes*/, CUstream /*hStream*/, void** kernelParams,
                        void** /*extra*/) {
  return mock::launch(reinterpret_cast<mock::Kernel>(f), {gridDimX, gridDimY, gridDimZ},
                      {blockDimX, blockDimY, blockDimZ}, kernelParams);
}
