// use_on_device in C++ that is compiled for a device: how it knows the type, and how it fails.
#ifndef HPVM_DCLIB_DETAIL_DEVICE_USE_HPP
#define HPVM_DCLIB_DETAIL_DEVICE_USE_HPP

#include <cstddef>
#include <type_traits>

#include "../buffer.h"
#include "relocation.h"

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

// `hetero-dc kernel` turns a call of this into the end of the thread.
extern "C" [[noreturn]] void hpvm_dc_leave_kernel() noexcept;

namespace hpvm::detail {

// A generated file says that it has the fingerprints before it includes its source.
template <class T>
HPVM_DC_DEVICE unsigned long device_fingerprint()
#ifdef HPVM_DC_KNOWS_ROOTS
    ;
#else
{
  return 0;
}
#endif

// The fingerprint that the first release gave the type, or zero if that is the same.
template <class T>
HPVM_DC_DEVICE unsigned long first_device_fingerprint()
#if defined(HPVM_DC_KNOWS_ROOTS) && HPVM_DC_KNOWS_ROOTS + 0 >= 2
    ;
#else
{
  return 0;
}
#endif

// OpenCL has no way to end a kernel, so there this may return.
HPVM_DC_DEVICE void refuse_buffer([[maybe_unused]] unsigned reason) {
#if defined(__CUDACC__)
  if ((hpvm_dc_id(0) | hpvm_dc_id(1) | hpvm_dc_id(2)) % 1024 == 0) {
    printf("dclib: error: use_on_device: %s\n",
           reason == HPVM_DC_WRONG_TYPE   ? "wrong type; name the type that was snapshotted"
           : reason == HPVM_DC_MISALIGNED ? "the snapshot is misaligned; use hpvm::upload_cuda"
                                          : "not a snapshot; pass its first byte on the device");
  }
#ifdef __NVCC__
  __trap();
#else
  __builtin_trap();
#endif
#elif defined(HPVM_DC_BUILDS_KERNELS)
  // Without a header to leave the reason in, ending quietly would hide it.
  if (reason != HPVM_DC_NOT_A_SNAPSHOT) {
    hpvm_dc_leave_kernel();
  }
#endif
}

template <class T>
HPVM_DC_DEVICE T* use_in_kernel(HpvmBuf* buf) {
  auto* words = reinterpret_cast<unsigned long*>(buf);
  const unsigned long first = first_device_fingerprint<std::remove_cv_t<T>>();
  const bool is_first = first != 0 && words != nullptr &&
                        reinterpret_cast<unsigned long>(words) % sizeof *words == 0 &&
                        words[HPVM_DC_AT_FINGERPRINT] == first;
  const unsigned long fingerprint = is_first ? first : device_fingerprint<std::remove_cv_t<T>>();
  if (const unsigned reason = hpvm_dc_begin_use(words, fingerprint, sizeof(T))) {
    refuse_buffer(reason);
    return nullptr;
  }
  return static_cast<T*>(hpvm_dc_root_of_buffer(words));
}

}  // namespace hpvm::detail

#endif
#endif
