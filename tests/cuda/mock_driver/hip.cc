// The part of HIP that libdclib calls. HIP's header checks each signature, and lays out the
// device's properties.
#define __HIP_PLATFORM_AMD__  // NOLINT(bugprone-reserved-identifier)
#include <elf.h>
#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstring>
#include <string>

#include "machine.hpp"

namespace {

// The two interfaces number their errors alike.
static_assert(int{hipErrorOutOfMemory} == CUDA_ERROR_OUT_OF_MEMORY &&
              int{hipErrorNotFound} == CUDA_ERROR_NOT_FOUND &&
              int{hipErrorLaunchFailure} == CUDA_ERROR_LAUNCH_FAILED);

// The first device is one that the bundles have no image for.
constexpr const char* architectures[] = {"gfx1030", "gfx90a:sramecc+:xnack-"};
constexpr unsigned machine_gfx90a = 0x3F;
thread_local int current = 0;

template <class Call>
hipError_t on_device(Call call) {
  mock::current_context() = current == 1 ? mock::primary_context() : nullptr;
  return static_cast<hipError_t>(call());
}

template <class T, class Value>
hipError_t answer(T* to, Value value) {
  *to = value;
  return hipSuccess;
}

}  // namespace

const char* hipGetErrorString(hipError_t /*hipError*/) { return "the mock driver's"; }
hipError_t hipGetDeviceCount(int* count) { return answer(count, 2); }
hipError_t hipGetDevice(int* deviceId) { return answer(deviceId, current); }
hipError_t hipSetDevice(int deviceId) { return answer(&current, deviceId); }
hipError_t hipDeviceTotalMem(std::size_t* bytes, hipDevice_t /*device*/) {
  return answer(bytes, 1U << 30);
}
hipError_t hipGetDeviceProperties(hipDeviceProp_t* prop, int deviceId) {
  std::memset(static_cast<void*>(prop), 0xFF, sizeof *prop);
  std::snprintf(prop->name, sizeof prop->name, "%s", deviceId == 1 ? "mock GPU" : "another");
  std::snprintf(prop->gcnArchName, sizeof prop->gcnArchName, "%s", architectures[deviceId]);
  return hipSuccess;
}
hipError_t hipStreamSynchronize(hipStream_t /*stream*/) { return on_device(mock::status); }

hipError_t hipMalloc(void** ptr, std::size_t size) {
  return on_device([&] { return mock::allocate(ptr, size); });
}
hipError_t hipFree(void* ptr) {
  return on_device([&] { return mock::release(ptr); });
}
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t dst, void* src, std::size_t sizeBytes,
                              hipStream_t /*stream*/) {
  return on_device(
      [&] { return mock::access(dst, sizeBytes, [&] { std::memcpy(dst, src, sizeBytes); }); });
}
hipError_t hipMemcpyDtoHAsync(void* dst, hipDeviceptr_t src, std::size_t sizeBytes,
                              hipStream_t /*stream*/) {
  return on_device(
      [&] { return mock::access(src, sizeBytes, [&] { std::memcpy(dst, src, sizeBytes); }); });
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  *module = reinterpret_cast<hipModule_t>(mock::primary_context());
  const bool fits = header.e_type == ET_DYN && header.e_machine == EM_AMDGPU &&
                    (header.e_flags & 0xFF) == machine_gfx90a;
  return fits ? on_device(mock::status) : hipErrorNoBinaryForGpu;
}
hipError_t hipModuleUnload(hipModule_t /*module*/) { return on_device(mock::status); }
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t /*module*/,
                                const char* kname) {
  *function = reinterpret_cast<hipFunction_t>(mock::find_kernel(kname));
  return *function == nullptr ? hipErrorNotFound : on_device(mock::status);
}
hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute attrib, hipFunction_t /*hfunc*/) {
  return attrib == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? answer(value, 1024)
                                                            : hipErrorInvalidValue;
}
hipError_t hipModuleLaunchKernel(hipFunction_t f, unsigned gridDimX, unsigned gridDimY,
                                 unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                 unsigned blockDimZ, unsigned /*sharedMemBytes*/,
                                 hipStream_t /*stream*/, void** kernelParams, void** /*extra*/) {
  return on_device([&] {
    return mock::launch(reinterpret_cast<mock::Kernel>(f), {gridDimX, gridDimY, gridDimZ},
                        {blockDimX, blockDimY, blockDimZ}, kernelParams);
  });
}
