/* Where a C call that needs a type's description meets the code that hetero-dc appends. */
#ifndef HPVM_DCLIB_DETAIL_C_SITES_H
#define HPVM_DCLIB_DETAIL_C_SITES_H

#include "../annotations.h"
#include "marks.h"
#include "relocation.h"
#include "threads.h"
#include "writer.h"

/* Only output that may grow stale defines this. */
#ifdef HPVM_DC_NUMBER_OF
#include "changes.h"
#endif

/* Defined by generated code. The name is the linker's message when there is none. A file without
   snapshots rightly has none, which GCC is quiet about only if the warning is off at its end. */
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wunused-function"
#endif
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wundefined-internal"
#endif
static __attribute__((unused)) const hpvm_dc_root* run_hetero_dc_on_this_file(int site);
/* For a device: the fingerprint of the site's type, or the one that the first release gave it. */
static __attribute__((unused)) unsigned long hpvm_dc_fingerprint_at(int site, int is_first);
#ifdef __clang__
#pragma clang diagnostic pop
#endif

/* Output that may grow stale defines HPVM_DC_AT_SITE_n as a comma and the checks of a local type.
 */
#ifdef HPVM_DC_FINDS_CHANGES
#define HPVM_DC_CHECK_SITE(type, number) \
  HPVM_DC_AFTER_COMMA(HPVM_DC_JOIN(HPVM_DC_AT_SITE_, number)(__typeof__(type)))
#define HPVM_DC_AFTER_COMMA(...) HPVM_DC_REST(__VA_ARGS__, (void)0);
#define HPVM_DC_REST(first, ...) __VA_ARGS__
#else
#define HPVM_DC_CHECK_SITE(type, number)
#endif

/* The variable is never defined. hetero-dc finds the site by it, and generated code declares it
   again, so that a changed type is a compile error. */
#define HPVM_DC_SITE_NUMBER(role, type, number)                                            \
  __extension__({                                                                          \
    extern __typeof__(type)* HPVM_DC_JOIN(hetero_dc_run_again_if_stale_##role##_, number); \
    (void)sizeof(&HPVM_DC_JOIN(hetero_dc_run_again_if_stale_##role##_, number));           \
    HPVM_DC_CHECK_SITE(type, number)                                                       \
    (number);                                                                              \
  })
#define HPVM_DC_SITE(role, type, number) \
  run_hetero_dc_on_this_file(HPVM_DC_SITE_NUMBER(role, type, number))

#ifdef HPVM_DC_BUILDS_KERNELS
HPVM_DC_IN_HEADER void* hpvm_dc_use_at(HpvmBuf* buf, int site) {
  return hpvm_dc_use(buf, hpvm_dc_fingerprint_at(site, 0), hpvm_dc_fingerprint_at(site, 1));
}
HPVM_DC_IN_HEADER void hpvm_dc_end_use(HpvmBuf* buf) { (void)buf; }
#elif defined(HPVM_DC_OPENMP)
HPVM_DC_IN_HEADER void* hpvm_dc_use_at(HpvmBuf* buf, int site) {
  return hpvm_dc_use_v2(buf, run_hetero_dc_on_this_file(site));
}
HPVM_DC_IN_HEADER void hpvm_dc_end_use(HpvmBuf* buf) { hpvm_dc_done(buf); }
#pragma omp begin declare variant match(device = {kind(nohost)})
HPVM_DC_IN_HEADER void* hpvm_dc_use_at(HpvmBuf* buf, int site) {
  hpvm_dc_words words = (hpvm_dc_words)(void*)buf;
  return hpvm_dc_begin_use(words, hpvm_dc_fingerprint_at(site, 0), hpvm_dc_fingerprint_at(site, 1),
                           0) == 0
             ? hpvm_dc_root_of_buffer(words)
             : NULL;
}
HPVM_DC_IN_HEADER void hpvm_dc_end_use(HpvmBuf* buf) { (void)buf; }
#pragma omp end declare variant
#else
#define hpvm_dc_use_at(buf, site) hpvm_dc_use_v2((buf), run_hetero_dc_on_this_file(site))
#define hpvm_dc_end_use hpvm_dc_done
#endif

static inline __attribute__((unused))
HpvmBuf* hpvm_dc_try_snapshot(const void* object, const hpvm_dc_root* root,
                              const hpvm_options* options, hpvm_error* error) {
  const hpvm_options defaults = {HPVM_UNTRACKED_KEEP, {0}};
  hpvm_error ignored;
  HpvmBuf* buf = NULL;
  error = error ? error : &ignored;
  error->code = HPVM_OK;
  error->message[0] = '\0';
  if (hpvm_dc_snapshot_v2(&buf, object, root, options ? options : &defaults, error) == HPVM_OK) {
    return buf;
  }
  hpvm_dc_release(buf);
  return NULL;
}

static inline __attribute__((unused)) HpvmBuf* hpvm_dc_snapshot_or_abort(const void* object,
                                                                         const hpvm_dc_root* root) {
  hpvm_error error;
  HpvmBuf* buf = hpvm_dc_try_snapshot(object, root, NULL, &error);
  if (!buf) {
    hpvm_dc_abort("hpvm_do_snapshot", error.message);
  }
  return buf;
}

#endif
