/* How a thread of a kernel finds its place in the launch: on a device, and on the host. */
#ifndef HPVM_DCLIB_DETAIL_THREADS_H
#define HPVM_DCLIB_DETAIL_THREADS_H

#include <stddef.h>
#include <stdint.h>

#include "../buffer.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The thread that the host is running. Its size is that of the launch. */
typedef struct hpvm_dc_thread {
  size_t id[3];
  size_t size[3];
} hpvm_dc_thread;

/* Calls `kernel` for each thread of `thread->size`, and keeps `thread->id` right. The threads of a
   group take turns at its barriers. It stops early if `kernel` gives zero. */
uint32_t hpvm_dc_run_groups(hpvm_dc_thread* thread, const size_t group[3], int (*kernel)(void*),
                            void* context, hpvm_error* error);
/* Outside that call, a group has one thread. */
size_t hpvm_dc_host_group(unsigned dimension);
void hpvm_dc_host_barrier(void);

#ifdef HPVM_DC_BUILDS_KERNELS
/* `hetero-dc kernel` supplies these. */
__attribute__((const)) unsigned long hpvm_dc_id(unsigned dimension);
__attribute__((const)) unsigned long hpvm_dc_size(unsigned dimension);
__attribute__((const)) unsigned long hpvm_dc_local_id(unsigned dimension);
__attribute__((const)) unsigned long hpvm_dc_local_size(unsigned dimension);
__attribute__((const)) unsigned long hpvm_dc_group_id(unsigned dimension);
__attribute__((convergent)) void hpvm_dc_barrier(void);
/* Gives the root. `first` is the fingerprint that the first release gave its type, or zero. */
__attribute__((const)) void* hpvm_dc_use(void* buf, unsigned long fingerprint, unsigned long first);
#endif

#ifdef __cplusplus
}
#endif

#if (defined(__CUDACC__) || (defined(__NVPTX__) && defined(HPVM_DC_ON_DEVICE))) && \
    !defined(HPVM_DC_BUILDS_KERNELS)

#ifdef __NVCC__
#define HPVM_DC_REGISTER(clang, nvcc, axis) nvcc.axis
#else
#define HPVM_DC_REGISTER(clang, nvcc, axis) (unsigned)__nvvm_read_ptx_sreg_##clang##_##axis()
#endif
#define HPVM_DC_ALONG(name, clang, nvcc, beyond)               \
  HPVM_DC_DEVICE unsigned long name(unsigned dimension) {      \
    return dimension == 0   ? HPVM_DC_REGISTER(clang, nvcc, x) \
           : dimension == 1 ? HPVM_DC_REGISTER(clang, nvcc, y) \
           : dimension == 2 ? HPVM_DC_REGISTER(clang, nvcc, z) \
                            : (beyond);                        \
  }
HPVM_DC_ALONG(hpvm_dc_local_id, tid, threadIdx, 0)
HPVM_DC_ALONG(hpvm_dc_local_size, ntid, blockDim, 1)
HPVM_DC_ALONG(hpvm_dc_group_id, ctaid, blockIdx, 0)
HPVM_DC_ALONG(hpvm_dc_groups, nctaid, gridDim, 1)

HPVM_DC_DEVICE unsigned long hpvm_dc_id(unsigned dimension) {
  return hpvm_dc_group_id(dimension) * hpvm_dc_local_size(dimension) + hpvm_dc_local_id(dimension);
}
HPVM_DC_DEVICE unsigned long hpvm_dc_size(unsigned dimension) {
  return hpvm_dc_groups(dimension) * hpvm_dc_local_size(dimension);
}
HPVM_DC_DEVICE void hpvm_dc_barrier(void) { __syncthreads(); }

#endif

/* Declares a variable that each group has one of. The section tells `hetero-dc kernel` whose it is.
 */
#if defined(HPVM_DC_BUILDS_KERNELS)
#define HPVM_DC_SHARED(owner) static __attribute__((loader_uninitialized, section("hpvm." #owner)))
#elif defined(__CUDACC__) && defined(__CUDA_ARCH__)
#define HPVM_DC_SHARED(owner) __shared__
#elif defined(__cplusplus)
#define HPVM_DC_SHARED(owner) static thread_local
#else
#define HPVM_DC_SHARED(owner) static _Thread_local
#endif

/* SPIR that a user builds by hand has no groups. */
#if !defined(__SPIR__) || defined(HPVM_DC_BUILDS_KERNELS) || defined(HPVM_DC_FINDS_KERNELS)
#define HPVM_DC_HAS_GROUPS
#endif

#endif
