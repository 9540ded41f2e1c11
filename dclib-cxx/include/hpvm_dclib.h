/* hpvm-deepcopy for C11. Run hetero-dc on each file that takes or uses a snapshot, and link with
   libdclib. In C++ this header gives the heap, the annotations and, from C++17, hpvm_dclib.hpp. */
#ifndef HPVM_DCLIB_H
#define HPVM_DCLIB_H

#ifdef __cplusplus
extern "C++" {
#if __cplusplus >= 201703L
#include "hpvm_dclib.hpp"
#else
#include "hpvm_dclib/annotations.h"
#include "hpvm_dclib/detail/abi.h"
#endif
}
#else
#include "hpvm_dclib/annotations.h"
#include "hpvm_dclib/detail/c_sites.h"

/* Gives an HpvmBuf* with a copy of `*object` and all it reaches. Prints an error and aborts. */
#define hpvm_do_snapshot(object) \
  hpvm_dc_snapshot_or_abort((object), HPVM_DC_SITE(write, *(object), __COUNTER__))

/* The same, but it gives null and fills in the hpvm_error. The hpvm_options may be null. */
#define hpvm_try_snapshot(object, options, error) \
  hpvm_dc_try_snapshot((object), HPVM_DC_SITE(write, *(object), __COUNTER__), (options), (error))

/* Makes the snapshot usable where it lies, and gives a pointer to its root. */
#define use_on_device(type, buf) \
  ((__typeof__(type)*)hpvm_dc_use_v1((buf), HPVM_DC_SITE(read, type, __COUNTER__)))

/* Ends one use. The last one returns the buffer to a form that holds no address. */
static inline __attribute__((unused)) void done_use_on_device(HpvmBuf* buf) { hpvm_dc_done(buf); }
#endif

/* This many bytes, from `buf` on, are the whole snapshot. */
static inline __attribute__((unused)) size_t hpvm_total_size(const HpvmBuf* buf) {
  return buf->detail.size;
}

/* How many pointers could not be followed, and so mean nothing outside this process. */
static inline __attribute__((unused)) size_t hpvm_untracked_pointers(const HpvmBuf* buf) {
  return buf->detail.untracked;
}

/* Frees what C's hpvm_do_snapshot or hpvm_try_snapshot gave. */
static inline __attribute__((unused)) void hpvm_buf_free(HpvmBuf* buf) { hpvm_dc_release(buf); }

#endif
