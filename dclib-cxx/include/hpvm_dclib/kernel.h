/* Kernels in ordinary C. The same source runs on the host, and `hetero-dc kernel` builds it for
   devices. kernel.hpp has the same calls for C++. */
#ifndef HPVM_DCLIB_KERNEL_H
#define HPVM_DCLIB_KERNEL_H

#include "detail/threads.h"

/* Starts a kernel: HPVM_KERNEL void name(HpvmBuf* buf, ...) */
#if defined(__CUDACC__)
#define HPVM_KERNEL extern "C" __global__
#elif defined(HPVM_DC_FINDS_KERNELS) || defined(HPVM_DC_LISTS_KERNELS)
#define HPVM_KERNEL __attribute__((__annotate__("hpvm:kernel")))
#else
#define HPVM_KERNEL
#endif

/* Starts a variable that the threads of a group share: HPVM_GROUP_SHARED float tile[256];
   It has no value until a thread gives it one. */
#define HPVM_GROUP_SHARED HPVM_DC_SHARED(shared)

#ifndef __cplusplus

#ifdef HPVM_DC_ON_DEVICE
#define HPVM_DC_EITHER(on_device, on_host) (on_device)
#else
#define HPVM_DC_EITHER(on_device, on_host) (on_host)
#endif

/* The variable of `hpvm::detail::host_thread`, so that either language can run the other's kernels.
 */
extern _Thread_local hpvm_dc_thread hpvm_dc_host_thread __asm__(
    "_ZZN4hpvm6detail11host_threadEvE6thread");
__attribute__((weak)) _Thread_local hpvm_dc_thread hpvm_dc_host_thread = {{0, 0, 0}, {1, 1, 1}};

/* This thread's place in the launch, and how many threads the launch has. */
static inline __attribute__((unused)) size_t hpvm_global_id(unsigned dimension) {
  return HPVM_DC_EITHER(hpvm_dc_id(dimension),
                        dimension > 2 ? 0 : hpvm_dc_host_thread.id[dimension]);
}
static inline __attribute__((unused)) size_t hpvm_global_size(unsigned dimension) {
  return HPVM_DC_EITHER(hpvm_dc_size(dimension),
                        dimension > 2 ? 1 : hpvm_dc_host_thread.size[dimension]);
}

/* The same within its group, and the group's place among the groups. */
static inline __attribute__((unused)) size_t hpvm_local_size(unsigned dimension) {
  return HPVM_DC_EITHER(hpvm_dc_local_size(dimension), hpvm_dc_host_group(dimension));
}
static inline __attribute__((unused)) size_t hpvm_local_id(unsigned dimension) {
  return HPVM_DC_EITHER(hpvm_dc_local_id(dimension),
                        hpvm_global_id(dimension) % hpvm_local_size(dimension));
}
static inline __attribute__((unused)) size_t hpvm_group_id(unsigned dimension) {
  return HPVM_DC_EITHER(hpvm_dc_group_id(dimension),
                        hpvm_global_id(dimension) / hpvm_local_size(dimension));
}

/* Waits until all threads of the group are here. Each then sees what the others have written. */
static inline __attribute__((unused)) void hpvm_barrier(void) {
  HPVM_DC_EITHER(hpvm_dc_barrier(), hpvm_dc_host_barrier());
}

/* Calls `kernel(context)` once for each thread of a launch, on this thread, until it gives zero.
   `group` may be null. Gives an hpvm_error_code. */
static inline __attribute__((unused)) uint32_t hpvm_run_on_host(const size_t threads[3],
                                                                const size_t group[3],
                                                                int (*kernel)(void*), void* context,
                                                                hpvm_error* error) {
  const hpvm_dc_thread outer = hpvm_dc_host_thread;
  const hpvm_dc_thread first = {{0, 0, 0}, {threads[0], threads[1], threads[2]}};
  uint32_t code = 0;
  hpvm_dc_host_thread = first;
  code = hpvm_dc_run_groups(&hpvm_dc_host_thread, group, kernel, context, error);
  hpvm_dc_host_thread = outer;
  return code;
}

#endif
#endif
