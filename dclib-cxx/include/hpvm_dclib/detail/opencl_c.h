/* What hpvm_dclib.h gives to OpenCL C, and to the language C++ for OpenCL. */
#ifndef HPVM_DCLIB_DETAIL_OPENCL_C_H
#define HPVM_DCLIB_DETAIL_OPENCL_C_H

#include "relocation.h"

#ifdef HPVM_DC_OPENCL_C

/* Only its first word is declared, since Oclgrind reports each access beyond an array. */
typedef struct HpvmBuf {
  unsigned long detail;
} HpvmBuf;

HPVM_DC_DEVICE __global void* hpvm_dc_use_or_null(__global HpvmBuf* buf, unsigned long size) {
  if (hpvm_dc_begin_use((hpvm_dc_words)buf, 0, 0, size) != 0) {
    return 0;
  }
  return hpvm_dc_root_of_buffer((hpvm_dc_words)buf);
}

/* Makes the snapshot usable where it lies, and gives its root. Every work-item may call it. It
   gives null if the root has another size, and the host then gets an error for the snapshot. */
#ifdef __cplusplus
template <class T>
__global T* use_on_device(__global HpvmBuf* buf) {
  return static_cast<__global T*>(hpvm_dc_use_or_null(buf, sizeof(T)));
}
#else
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define use_on_device(type, buf) ((__global type*)hpvm_dc_use_or_null((buf), sizeof(type)))
#endif

/* The header says where the pointers lead, so there is nothing to undo. */
HPVM_DC_DEVICE void done_use_on_device(__global HpvmBuf* buf) { (void)buf; }

HPVM_DC_DEVICE unsigned long hpvm_total_size(__global const HpvmBuf* buf) {
  return ((__global const unsigned long*)buf)[HPVM_DC_AT_SIZE];
}

#endif
#endif
