/* hpvm-deepcopy for C11. Run hetero-dc on each file that takes or uses a snapshot, and link with
   libdclib. In C++ this header gives the heap, the annotations and, from C++17, hpvm_dclib.hpp.
   In OpenCL C it gives use_on_device and the annotations. */
#ifndef HPVM_DCLIB_H
#define HPVM_DCLIB_H

#include "hpvm_dclib/detail/platform.h"

#ifdef HPVM_DC_OPENCL_C
#include "hpvm_dclib/annotations.h"
#include "hpvm_dclib/detail/opencl_c.h"
#else

#ifdef __cplusplus
extern "C++" {
#if __cplusplus >= 201703L
#include "hpvm_dclib.hpp"
#else
#include "hpvm_dclib/annotations.h"
#include "hpvm_dclib/detail/abi.h"
#include "hpvm_dclib/device.h"
#include "hpvm_dclib/topic.h"
#endif
}
#else
/* IWYU pragma: begin_exports */
#include "hpvm_dclib/annotations.h"
#include "hpvm_dclib/buffer.h"
#include "hpvm_dclib/detail/c_sites.h"
#include "hpvm_dclib/device.h"
#include "hpvm_dclib/heap.h"
#include "hpvm_dclib/kernel.h"
#include "hpvm_dclib/topic.h"
/* IWYU pragma: end_exports */

/* Gives an HpvmBuf* with a copy of `*object` and all it reaches. Prints an error and aborts. */
#define hpvm_do_snapshot(object) \
  hpvm_dc_snapshot_or_abort((object), HPVM_DC_SITE(write, *(object), __COUNTER__))

/* The same, but it gives null and fills in the hpvm_error. The hpvm_options may be null. */
#define hpvm_try_snapshot(object, options, error) \
  hpvm_dc_try_snapshot((object), HPVM_DC_SITE(write, *(object), __COUNTER__), (options), (error))

/* Makes the snapshot usable where it lies, and gives a pointer to its root. */
#define use_on_device(type, buf) \
  ((__typeof__(type)*)hpvm_dc_use_at((buf), HPVM_DC_SITE_NUMBER(read, type, __COUNTER__)))

/* Ends one use. On the host the last one returns the buffer to a form that holds no address. */
static inline __attribute__((unused)) void done_use_on_device(HpvmBuf* buf) {
  hpvm_dc_end_use(buf);
}

/* Each of these gives null on failure and fills in the hpvm_error. It and the hpvm_read_options may
   be null. */

/* Validates the snapshot at `bytes`, makes it usable there until hpvm_close, and gives its root. */
#define hpvm_open(type, bytes, size, options, error)                                          \
  ((__typeof__(type)*)hpvm_dc_open_v2((bytes), (size), HPVM_DC_SITE(read, type, __COUNTER__), \
                                      (options), (error)))

/* Each gives a validated HpvmBuf*, for use_on_device and then hpvm_buf_free. */
#define hpvm_load(type, path, options, error) \
  hpvm_dc_load_v2((path), HPVM_DC_SITE(read, type, __COUNTER__), (options), (error))
#define hpvm_map(type, path, options, error) \
  hpvm_dc_map_v2((path), HPVM_DC_SITE(read, type, __COUNTER__), (options), (error))
#define hpvm_load_bytes(type, bytes, size, options, error) \
  hpvm_dc_load_bytes_v2((bytes), (size), HPVM_DC_SITE(read, type, __COUNTER__), (options), (error))
#define hpvm_receive(type, descriptor, options, error) \
  hpvm_dc_receive_v2((descriptor), HPVM_DC_SITE(read, type, __COUNTER__), (options), (error))

/* Gives an ordinary graph, which can grow, and is freed the way that the original would be. */
#define hpvm_restore(type, buf, error)                                                             \
  ((__typeof__(type)*)hpvm_dc_restore_v2((buf), HPVM_DC_SITE(read, type, __COUNTER__), NULL, NULL, \
                                         (error)))

/* Stores the snapshot's values into the graph that it was taken of. Gives an hpvm_error_code. */
#define hpvm_write_back(buf, object, error) \
  hpvm_dc_write_back_v2((buf), (object), HPVM_DC_SITE(write, *(object), __COUNTER__), (error))

/* Each gives a topic's endpoint, or null. topic.h has the options and the other calls. */
#define hpvm_publisher_open(type, name, options, error) \
  hpvm_dc_publisher_open_v2((name), HPVM_DC_SITE(write, type, __COUNTER__), (options), (error))
#define hpvm_subscriber_open(type, name, options, error) \
  hpvm_dc_subscriber_open_v2((name), HPVM_DC_SITE(read, type, __COUNTER__), (options), (error))

/* Snapshots `*object` straight into shared memory. Gives an hpvm_error_code, as the next does. */
#define hpvm_publish(publisher, object, timeout, error)                                  \
  hpvm_dc_publish_v2((publisher), (object), HPVM_DC_SITE(write, *(object), __COUNTER__), \
                     (timeout), (error))

/* Gives borrowed messages the shape of `*object`. */
#define hpvm_set_prototype(publisher, object, error)                                           \
  hpvm_dc_set_prototype_v2((publisher), (object), HPVM_DC_SITE(write, *(object), __COUNTER__), \
                           (error))
#endif

/* Ends what hpvm_open began. */
static inline __attribute__((unused)) void hpvm_close(void* bytes) { hpvm_dc_close(bytes); }

/* Replaces the file atomically and durably. Gives an hpvm_error_code. */
static inline __attribute__((unused)) uint32_t hpvm_save(const HpvmBuf* buf, const char* path,
                                                         hpvm_error* error) {
  return hpvm_dc_save(buf, path, error);
}

/* Writes the snapshot to a pipe or a stream socket. Gives an hpvm_error_code. */
static inline __attribute__((unused)) uint32_t hpvm_send(int descriptor, const HpvmBuf* buf,
                                                         hpvm_error* error) {
  return hpvm_dc_send(descriptor, buf, error);
}

/* Like hpvm_save and hpvm_send, but they write an LZ4 frame, which hpvm_load and hpvm_receive
   recognize. */
static inline __attribute__((unused)) uint32_t hpvm_save_compressed(const HpvmBuf* buf,
                                                                    const char* path,
                                                                    hpvm_error* error) {
  return hpvm_dc_save_compressed(buf, path, error);
}
static inline __attribute__((unused)) uint32_t hpvm_send_compressed(int descriptor,
                                                                    const HpvmBuf* buf,
                                                                    hpvm_error* error) {
  return hpvm_dc_send_compressed(descriptor, buf, error);
}

/* This many bytes, from `buf` on, are the whole snapshot. */
static inline __attribute__((unused)) size_t hpvm_total_size(const HpvmBuf* buf) {
  return buf->detail.size;
}

/* How many pointers could not be followed, and so mean nothing outside this process. */
static inline __attribute__((unused)) size_t hpvm_untracked_pointers(const HpvmBuf* buf) {
  return buf->detail.untracked;
}

/* Frees a snapshot that C has taken, loaded, mapped or received. */
static inline __attribute__((unused)) void hpvm_buf_free(HpvmBuf* buf) { hpvm_dc_release(buf); }

#endif
#endif
