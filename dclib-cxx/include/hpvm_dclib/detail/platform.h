/* Which compiler this is, and the few operations that relocation needs of a device. */
#ifndef HPVM_DCLIB_DETAIL_PLATFORM_H
#define HPVM_DCLIB_DETAIL_PLATFORM_H

/* HPVM_DC_ON_DEVICE: this pass makes device code. HPVM_DC_DEVICE: how its functions are declared.
   Clang's host pass over CUDA defines __NVPTX__ too. No macro shows its device pass over OpenMP. */
#if defined(__OPENCL_C_VERSION__) || defined(__OPENCL_CPP_VERSION__) || defined(__OPENCL_VERSION__)
#define HPVM_DC_OPENCL_C
#define HPVM_DC_ON_DEVICE
#define HPVM_DC_DEVICE static inline __attribute__((unused))
#elif defined(__CUDACC__)
#ifdef __CUDA_ARCH__
#define HPVM_DC_ON_DEVICE
#endif
#define HPVM_DC_DEVICE __device__ inline
#elif defined(_OPENMP) && _OPENMP >= 201811 && defined(__clang__) && \
    !defined(HPVM_DC_BUILDS_KERNELS) && !defined(__SPIR__)
#define HPVM_DC_OPENMP
#define HPVM_DC_DEVICE HPVM_DC_IN_HEADER
#elif defined(HPVM_DC_BUILDS_KERNELS) || \
    ((defined(__SPIR__) || defined(__NVPTX__)) && !defined(HPVM_DC_FINDS_KERNELS))
#define HPVM_DC_ON_DEVICE
#define HPVM_DC_DEVICE HPVM_DC_IN_HEADER
#endif

#ifdef __cplusplus
#define HPVM_DC_IN_HEADER inline
#else
#define HPVM_DC_IN_HEADER static inline __attribute__((unused))
#endif

#ifdef __CUDACC__
#define HPVM_DC_ANYWHERE __host__ __device__
#else
#define HPVM_DC_ANYWHERE
#endif

/* Says that a pointer in a struct leads into the snapshot, for headers that OpenCL C shares. */
#ifdef HPVM_DC_OPENCL_C
#define HPVM_GLOBAL __global
#else
#define HPVM_GLOBAL
#endif

#ifdef HPVM_DC_DEVICE

/* All groups of a launch share one, so its operations have the scope of the device. */
typedef volatile HPVM_GLOBAL unsigned* hpvm_dc_counter;

#if defined(HPVM_DC_OPENCL_C)

/* Some drivers define these macros in OpenCL C 1.2 too. */
#if __OPENCL_C_VERSION__ == 200 || \
    (__OPENCL_C_VERSION__ > 200 && defined(__opencl_c_atomic_scope_device))
#define HPVM_DC_MODIFY(name, counter, n)                                       \
  atomic_fetch_##name##_explicit((volatile __global atomic_uint*)(counter), n, \
                                 memory_order_relaxed, memory_scope_device)
#else
/* Before OpenCL C had scopes, these were atomic on the whole device. */
#define HPVM_DC_MODIFY(name, counter, n) atomic_##name(counter, n)
#endif
HPVM_DC_DEVICE unsigned hpvm_dc_add(hpvm_dc_counter to, unsigned n) {
  return HPVM_DC_MODIFY(add, to, n);
}
HPVM_DC_DEVICE void hpvm_dc_set_bits(hpvm_dc_counter in, unsigned bits) {
  HPVM_DC_MODIFY(or, in, bits);
}
HPVM_DC_DEVICE void hpvm_dc_fence(void) {
#if __OPENCL_C_VERSION__ == 200 || defined(__OPENCL_CPP_VERSION__) ||         \
    (__OPENCL_C_VERSION__ > 200 && defined(__opencl_c_atomic_scope_device) && \
     defined(__opencl_c_atomic_order_acq_rel))
  atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device);
#else
  mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
}

#elif defined(__SPIR__) && !defined(HPVM_DC_BUILDS_KERNELS)

/* OpenCL's built-in functions, by the names that SPIR gives them. */
typedef volatile __attribute__((opencl_global)) unsigned* hpvm_dc_cl_counter;
void hpvm_dc_cl_fence(unsigned, int, int) noexcept
    __asm__("_Z22atomic_work_item_fencej12memory_order12memory_scope");
__attribute__((const)) unsigned long hpvm_dc_id(unsigned) noexcept __asm__("_Z13get_global_idj");
__attribute__((const)) unsigned long hpvm_dc_size(unsigned) noexcept
    __asm__("_Z15get_global_sizej");

inline unsigned hpvm_dc_add(hpvm_dc_counter to, unsigned n) {
  return __sync_fetch_and_add((hpvm_dc_cl_counter)to, n);
}
inline void hpvm_dc_set_bits(hpvm_dc_counter in, unsigned bits) {
  __sync_fetch_and_or((hpvm_dc_cl_counter)in, bits);
}
inline void hpvm_dc_fence() {
  enum { global_memory = 2, acquire_release = 4, whole_device = 2 };
  hpvm_dc_cl_fence(global_memory, acquire_release, whole_device);
}

#elif defined(__NVCC__)

HPVM_DC_DEVICE unsigned hpvm_dc_add(hpvm_dc_counter to, unsigned n) {
  return atomicAdd(const_cast<unsigned*>(to), n);
}
HPVM_DC_DEVICE void hpvm_dc_set_bits(hpvm_dc_counter in, unsigned bits) {
  atomicOr(const_cast<unsigned*>(in), bits);
}
HPVM_DC_DEVICE void hpvm_dc_fence() { __threadfence(); }

#else

HPVM_DC_DEVICE unsigned hpvm_dc_add(hpvm_dc_counter to, unsigned n) {
  return __atomic_fetch_add(to, n, __ATOMIC_RELAXED);
}
HPVM_DC_DEVICE void hpvm_dc_set_bits(hpvm_dc_counter in, unsigned bits) {
  __atomic_fetch_or(in, bits, __ATOMIC_RELAXED);
}
HPVM_DC_DEVICE void hpvm_dc_fence(void) {
#if (defined(__CUDACC__) || defined(__NVPTX__)) && !defined(HPVM_DC_BUILDS_KERNELS)
  __nvvm_membar_gl();
#else
  __atomic_thread_fence(__ATOMIC_ACQ_REL);
#endif
}

#endif
#endif
#endif
