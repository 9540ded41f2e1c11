// Kernels in ordinary C++. The same source runs on the host, and `hetero-dc kernel` builds it for
// devices.
#ifndef HPVM_DCLIB_KERNEL_HPP
#define HPVM_DCLIB_KERNEL_HPP

#include <cstddef>

#include "snapshot.hpp"

// Starts a kernel: HPVM_KERNEL void name(HpvmBuf* buf, ...)
#if defined(__CUDACC__)
#define HPVM_KERNEL extern "C" __global__
#elif defined(HPVM_DC_FINDS_KERNELS)
#define HPVM_KERNEL __attribute__((__annotate__("hpvm:kernel")))
#else
#define HPVM_KERNEL
#endif

namespace hpvm {

// How many threads a launch has along each dimension.
struct LaunchSize {
  constexpr LaunchSize(std::size_t along_x, std::size_t along_y = 1,
                       std::size_t along_z = 1) noexcept
      : x(along_x), y(along_y), z(along_z) {}

  std::size_t x, y, z;
};

namespace detail {

struct HostThread {
  std::size_t id[3];
  std::size_t size[3];
};

inline HostThread& host_thread() noexcept {
  thread_local HostThread thread = {{0, 0, 0}, {1, 1, 1}};
  return thread;
}

}  // namespace detail

// This thread's place in the launch.
HPVM_DC_ANYWHERE inline std::size_t global_id(unsigned dimension = 0) noexcept {
#ifdef HPVM_DC_ON_DEVICE
  return hpvm_dc_id(dimension);
#else
  return dimension > 2 ? 0 : detail::host_thread().id[dimension];
#endif
}

HPVM_DC_ANYWHERE inline std::size_t global_size(unsigned dimension = 0) noexcept {
#ifdef HPVM_DC_ON_DEVICE
  return hpvm_dc_size(dimension);
#else
  return dimension > 2 ? 1 : detail::host_thread().size[dimension];
#endif
}

// Calls a kernel once for each thread of a launch, on this thread. Hold a view of each snapshot
// meanwhile, or every call relocates it.
template <class Kernel, class... Arguments>
void run_on_host(LaunchSize size, Kernel&& kernel, Arguments&&... arguments) {
  struct Outer {
    detail::HostThread thread = detail::host_thread();
    ~Outer() { detail::host_thread() = thread; }
  } outer;
  for (std::size_t z = 0; z < size.z; ++z) {
    for (std::size_t y = 0; y < size.y; ++y) {
      for (std::size_t x = 0; x < size.x; ++x) {
        detail::host_thread() = {{x, y, z}, {size.x, size.y, size.z}};
        kernel(arguments...);
      }
    }
  }
}

}  // namespace hpvm

#endif
