// Kernels in ordinary C++. The same source runs on the host, and `hetero-dc kernel` builds it for
// devices.
#ifndef HPVM_DCLIB_KERNEL_HPP
#define HPVM_DCLIB_KERNEL_HPP

#include <cstddef>
#include <exception>
#include <type_traits>

#include "kernel.h"
#include "snapshot.hpp"

namespace hpvm {

// How many threads a launch has along each dimension.
struct LaunchSize {
  constexpr LaunchSize(std::size_t along_x, std::size_t along_y = 1,
                       std::size_t along_z = 1) noexcept
      : x(along_x), y(along_y), z(along_z) {}

  // The same threads, in groups of this size. A group has at most 1024.
  [[nodiscard]] constexpr LaunchSize in_groups_of(std::size_t along_x, std::size_t along_y = 1,
                                                  std::size_t along_z = 1) const noexcept {
    LaunchSize grouped = *this;
    grouped.group[0] = along_x;
    grouped.group[1] = along_y;
    grouped.group[2] = along_z;
    return grouped;
  }

  std::size_t x, y, z;
  // With all zeros, the library chooses.
  std::size_t group[3] = {};
};

namespace detail {

inline hpvm_dc_thread& host_thread() noexcept {
  thread_local hpvm_dc_thread thread = {{0, 0, 0}, {1, 1, 1}};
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

#ifdef HPVM_DC_HAS_GROUPS

// How many threads each group has.
HPVM_DC_ANYWHERE inline std::size_t local_size(unsigned dimension = 0) noexcept {
#ifdef HPVM_DC_ON_DEVICE
  return hpvm_dc_local_size(dimension);
#else
  return hpvm_dc_host_group(dimension);
#endif
}

// This thread's place in its group.
HPVM_DC_ANYWHERE inline std::size_t local_id(unsigned dimension = 0) noexcept {
#ifdef HPVM_DC_ON_DEVICE
  return hpvm_dc_local_id(dimension);
#else
  return global_id(dimension) % local_size(dimension);
#endif
}

// Its group's place among the groups.
HPVM_DC_ANYWHERE inline std::size_t group_id(unsigned dimension = 0) noexcept {
#ifdef HPVM_DC_ON_DEVICE
  return hpvm_dc_group_id(dimension);
#else
  return global_id(dimension) / local_size(dimension);
#endif
}

// Waits until all threads of the group are here. Each then sees what the others have written.
HPVM_DC_ANYWHERE inline void barrier() noexcept {
#ifdef HPVM_DC_ON_DEVICE
  hpvm_dc_barrier();
#else
  hpvm_dc_host_barrier();
#endif
}

// Combines one value from each thread of the group, and gives each the result. All must call it.
// The order is the same on every device and on the host, but it is not that of the threads.
template <class T, class Combine>
HPVM_DC_ANYWHERE T group_reduce(T value, Combine combine) {
  static_assert(std::is_trivially_copy_constructible_v<T> && std::is_trivially_destructible_v<T>,
                "threads exchange these values as bytes");
  constexpr std::size_t cells = 256;
  constexpr std::size_t leaders = 16;
  struct alignas(T) Cell {
    unsigned char bytes[sizeof(T)];
  };
  HPVM_DC_SHARED(scratch) Cell room[cells + 1];
  T* const all = reinterpret_cast<T*>(room);
  const std::size_t count = local_size(0) * local_size(1) * local_size(2);
  const std::size_t own = (local_id(2) * local_size(1) + local_id(1)) * local_size(0) + local_id(0);
  const auto gather = [&](std::size_t step, std::size_t end) {
    T sum = all[own];
    for (std::size_t other = own + step; other < end && other < count; other += step) {
      sum = combine(sum, all[other]);
    }
    return sum;
  };
  if (own < cells) {
    all[own] = value;
  }
  barrier();
  for (std::size_t round = 1; round * cells < count; ++round) {
    if (own / cells == round) {
      all[own % cells] = combine(all[own % cells], value);
    }
    barrier();
  }
  if (own < leaders) {
    all[own] = gather(leaders, cells);
  }
  barrier();
  if (own == 0) {
    all[cells] = gather(1, leaders);
  }
  barrier();
  return all[cells];
}

template <class T>
HPVM_DC_ANYWHERE T group_sum(T value) {
  return group_reduce(value, [](const T& a, const T& b) { return static_cast<T>(a + b); });
}

#endif

namespace detail {

// An exception must not pass through libdclib, so it waits here.
template <class Call>
void run_groups(const std::size_t* group, Call call) {
  struct Context {
    Call& call;
    std::exception_ptr thrown;
  } context = {call, nullptr};
  const auto thread = [](void* raw) noexcept {
    auto& own = *static_cast<Context*>(raw);
#ifdef __cpp_exceptions
    try {
      own.call();
    } catch (...) {
      own.thrown = std::current_exception();
    }
#else
    own.call();
#endif
    return own.thrown ? 0 : 1;
  };
  hpvm_error error;
  if (hpvm_dc_run_groups(&host_thread(), group, thread, &context, &error) != HPVM_OK) {
    hpvm_dc_abort("hpvm::run_on_host", error.message);
  }
  if (context.thrown) {
    std::rethrow_exception(context.thrown);
  }
}

}  // namespace detail

// Calls a kernel once for each thread of a launch, on this thread. Hold a view of each snapshot
// meanwhile, or every call relocates it. Without a size of group, each thread is a group.
template <class Kernel, class... Arguments>
void run_on_host(LaunchSize size, Kernel&& kernel, Arguments&&... arguments) {
  struct Outer {
    hpvm_dc_thread thread = detail::host_thread();
    ~Outer() { detail::host_thread() = thread; }
  } outer;
  detail::host_thread() = {{0, 0, 0}, {size.x, size.y, size.z}};
  detail::run_groups(size.group, [&] { kernel(arguments...); });
}

}  // namespace hpvm

#endif
