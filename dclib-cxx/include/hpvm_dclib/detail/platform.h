/* Which compiler this is, and the few operations that relocation needs of a device. */
#ifndef HPVM_DCLIB_DETAIL_PLATFORM_H
#define HPVM_DCLIB_DETAIL_PLATFORM_H

/* HPVM_DC_ON_DEVICE: this pass makes device code. HPVM_DC_DEVICE: how its functions are declared.
   Clang's host pass over CUDA defines __NVPTX__ too. */
#if defined(__OPENCL_C_VERSION__) || defined(__OPENCL_CPP_VERSION__) || defined(__OPENCL_VERSION__)
#define HPVM_DC_OPENCL_C
#define HPVM_DC_ON_DEVICE
#define HPVM_DC_DEVICE static inline __attribute__((unused))
#elif defined(__CUDACC__)
#ifdef __CUDA_ARCH__
#define HPVM_DC_ON_DEVICE
#endif
#define HPVM_DC_DEVICE __device__ inline
#elif (defined(__SPIR__) || defined(__NVPTX__)) && !defined(HPVM_DC_FINDS_KERNELS)
#define HPVM_DC_ON_DEVICE
#define HPVM_DC_DEVICE inline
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

typedef volatile HPVM_GLOBAL unsigned* hpvm_dc_counter;

#if defined(HPVM_DC_OPENCL_C)

HPVM_DC_DEVICE unsigned hpvm_dc_add(hpvm_dc_counter to, unsigned n) { return atomic_add(to, n); }
HPVM_DC_DEVICE void hpvm_dc_set_bits(hpvm_dc_counter in, unsigned bits) { atomic_or(in, bits); }
HPVM_DC_DEVICE void hpvm_dc_fence(void) {
#if __OPENCL_C_VERSION__ == 200 || \
    (defined(__opencl_c_atomic_scope_device) && defined(__opencl_c_atomic_order_acq_rel))
  atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device);
#else
  mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
}

#elif defined(__SPIR__)

/* OpenCL's built-in functions, by the names that SPIR gives them. */
typedef volatile __attribute__((opencl_global)) unsigned* hpvm_dc_cl_counter;
unsigned hpvm_dc_cl_add(hpvm_dc_cl_counter, unsigned) noexcept __asm__("_Z10atomic_addPU3AS1Vjj");
unsigned hpvm_dc_cl_or(hpvm_dc_cl_counter, unsigned) noexcept __asm__("_Z9atomic_orPU3AS1Vjj");
void hpvm_dc_cl_fence(unsigned, int, int) noexcept
    __asm__("_Z22atomic_work_item_fencej12memory_order12memory_scope");
__attribute__((const)) unsigned long hpvm_dc_id(unsigned) noexcept __asm__("_Z13get_global_idj");
__attribute__((const)) unsigned long hpvm_dc_size(unsigned) noexcept
    __asm__("_Z15get_global_sizej");

inline unsigned hpvm_dc_add(hpvm_dc_counter to, unsigned n) {
  return hpvm_dc_cl_add((hpvm_dc_cl_counter)to, n);
}
inline void hpvm_dc_set_bits(hpvm_dc_counter in, unsigned bits) {
  hpvm_dc_cl_or((hpvm_dc_cl_counter)in, bits);
}
inline void hpvm_dc_fence() {
  enum { global_memory = 2, acquire_release = 4, whole_device = 2 };
  hpvm_dc_cl_fence(global_memory, acquire_release, whole_device);
}

#else

#ifdef __NVCC__
#define HPVM_DC_REGISTER(clang, nvcc, axis) nvcc.axis
HPVM_DC_DEVICE unsigned hpvm_dc_add(hpvm_dc_counter to, unsigned n) {
  return atomicAdd(const_cast<unsigned*>(to), n);
}
HPVM_DC_DEVICE void hpvm_dc_set_bits(hpvm_dc_counter in, unsigned bits) {
  atomicOr(const_cast<unsigned*>(in), bits);
}
HPVM_DC_DEVICE void hpvm_dc_fence() { __threadfence(); }
#else
#define HPVM_DC_REGISTER(clang, nvcc, axis) \
  static_cast<unsigned>(__nvvm_read_ptx_sreg_##clang##_##axis())
HPVM_DC_DEVICE unsigned hpvm_dc_add(hpvm_dc_counter to, unsigned n) {
  return __atomic_fetch_add(to, n, __ATOMIC_RELAXED);
}
HPVM_DC_DEVICE void hpvm_dc_set_bits(hpvm_dc_counter in, unsigned bits) {
  __atomic_fetch_or(in, bits, __ATOMIC_RELAXED);
}
HPVM_DC_DEVICE void hpvm_dc_fence() { __nvvm_membar_gl(); }
#endif

#define HPVM_DC_ALONG(dimension, clang, nvcc)            \
  ((dimension) == 0   ? HPVM_DC_REGISTER(clang, nvcc, x) \
   : (dimension) == 1 ? HPVM_DC_REGISTER(clang, nvcc, y) \
                      : HPVM_DC_REGISTER(clang, nvcc, z))

HPVM_DC_DEVICE unsigned long hpvm_dc_id(unsigned dimension) {
  const unsigned long group = HPVM_DC_ALONG(dimension, ctaid, blockIdx);
  const unsigned long width = HPVM_DC_ALONG(dimension, ntid, blockDim);
  return dimension > 2 ? 0 : group * width + HPVM_DC_ALONG(dimension, tid, threadIdx);
}
HPVM_DC_DEVICE unsigned long hpvm_dc_size(unsigned dimension) {
  const unsigned long groups = HPVM_DC_ALONG(dimension, nctaid, gridDim);
  return dimension > 2 ? 1 : groups * HPVM_DC_ALONG(dimension, ntid, blockDim);
}

#endif
#endif
#endif
