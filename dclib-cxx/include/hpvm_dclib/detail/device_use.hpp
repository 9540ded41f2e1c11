// use_on_device in C++ that is compiled for a device: how it knows the type, and how it fails.
#ifndef HPVM_DCLIB_DETAIL_DEVICE_USE_HPP
#define HPVM_DCLIB_DETAIL_DEVICE_USE_HPP

#include <cstddef>
#include <type_traits>

#include "../buffer.h"
#include "relocation.h"
#include "threads.h"

#ifdef HPVM_DC_DEVICE

#ifdef __CUDACC__
#include <cstdio>
#endif

static_assert(offsetof(hpvm_dc_header, size) == 8UL * HPVM_DC_AT_SIZE &&
              offsetof(hpvm_dc_header, fingerprint) == 8UL * HPVM_DC_AT_FINGERPRINT &&
              offsetof(hpvm_dc_header, base) == 8UL * HPVM_DC_AT_BASE &&
              offsetof(hpvm_dc_header, root) == 8UL * HPVM_DC_AT_ROOT &&
              offsetof(hpvm_dc_header, bitmap) == 8UL * HPVM_DC_AT_BITMAP &&
              offsetof(hpvm_dc_header, unaligned_slots) == 8UL * HPVM_DC_AT_UNALIGNED &&
              offsetof(hpvm_dc_header, flags) == 8UL * HPVM_DC_AT_FLAGS + 4 &&
              offsetof(hpvm_dc_header, schema_size) == 8UL * HPVM_DC_AT_SCHEMA_SIZE &&
              offsetof(hpvm_dc_header, checksum) == 8UL * HPVM_DC_AT_CHECKSUM);

namespace hpvm::detail {

// A generated file says that it has the fingerprints before it includes its source.
template <class T>
HPVM_DC_DEVICE unsigned long device_fingerprint()
#if defined(HPVM_DC_KNOWS_ROOTS) || defined(HPVM_DC_OPENMP)
    ;
#else
{
  return 0;
}
#endif

// The fingerprint that the first release gave the type, or zero if that is the same.
template <class T>
HPVM_DC_DEVICE unsigned long first_device_fingerprint()
#if (defined(HPVM_DC_KNOWS_ROOTS) && HPVM_DC_KNOWS_ROOTS + 0 >= 2) || defined(HPVM_DC_OPENMP)
    ;
#else
{
  return 0;
}
#endif

// Only CUDA has a way to end a thread. A trap would end all of the process's CUDA with it.
HPVM_DC_DEVICE void refuse_buffer([[maybe_unused]] unsigned reason) {
#ifdef __CUDACC__
  if ((hpvm_dc_id(0) | hpvm_dc_id(1) | hpvm_dc_id(2)) % 1024 == 0) {
    printf("dclib: error: use_on_device: %s\n",
           reason == HPVM_DC_WRONG_TYPE   ? "wrong type; name the type that was snapshotted"
           : reason == HPVM_DC_MISALIGNED ? "the snapshot is misaligned; use hpvm::upload_cuda"
                                          : "not a snapshot; pass its first byte on the device");
  }
#ifdef __CUDA_ARCH__
  asm volatile("exit;" ::: "memory");
#endif
#endif
}

template <class T>
HPVM_DC_DEVICE T* use_in_kernel(HpvmBuf* buf) {
  const unsigned long fingerprint = device_fingerprint<std::remove_cv_t<T>>();
  const unsigned long first = first_device_fingerprint<std::remove_cv_t<T>>();
#ifdef HPVM_DC_BUILDS_KERNELS
  return static_cast<T*>(hpvm_dc_use(buf, fingerprint, first));
#else
  auto* words = reinterpret_cast<unsigned long*>(buf);
  if (const unsigned reason = hpvm_dc_begin_use(words, fingerprint, first, sizeof(T))) {
    refuse_buffer(reason);
    return nullptr;
  }
  return static_cast<T*>(hpvm_dc_root_of_buffer(words));
#endif
}

}  // namespace hpvm::detail

#endif
#endif
