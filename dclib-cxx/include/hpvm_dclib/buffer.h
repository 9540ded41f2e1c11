/* The start of every snapshot, and the options and errors of the calls that make and read one. */
#ifndef HPVM_DCLIB_BUFFER_H
#define HPVM_DCLIB_BUFFER_H

#include <stddef.h>
#include <stdint.h>

#include "detail/platform.h"

/* libdclib shares these structs, whatever packing the program has chosen for its own. */
#pragma pack(push, 8)

/* Offsets count from the first byte of this header. docs/format.md specifies it. */
struct hpvm_dc_header {
  unsigned char magic[8];
  uint16_t version;
  uint8_t pointer_size;
  uint8_t byte_order;
  uint32_t alignment; /* that the buffer's address needs */
  uint64_t size;
  uint64_t fingerprint; /* of the root's type and all types it reaches */
  uint64_t base;        /* the address that the pointers assume; zero at rest */
  uint64_t root;
  uint64_t bitmap;          /* where the objects end; one bit for each 8 bytes before it */
  uint64_t unaligned_slots; /* how many offsets of packed pointers follow the bitmap */
  uint64_t symbols;         /* how many vtable pointers are listed after those */
  uint64_t untracked;       /* how many pointers kept their bits */
  uint32_t uses;            /* the top bit is held while the buffer is relocated */
  uint32_t flags;           /* 1 if it has a checksum; a kernel may add why it has refused it */
  uint64_t blocks;          /* how many entries each of these tables has */
  uint64_t marks;
  uint64_t classes;
  uint64_t schema_size;
  uint64_t checksum;
};

/* GCC's plain -fpack-struct outweighs the pragma. */
typedef char
    hpvm_dc_write_fpack_struct_with_a_number[__alignof__(struct hpvm_dc_header) == 8 ? 1 : -1];

typedef struct HpvmBuf {
  struct hpvm_dc_header detail;

#ifdef __cplusplus
  /* This many bytes, from `this` on, are the whole snapshot. */
  HPVM_DC_ANYWHERE size_t total_size() const noexcept { return detail.size; }

  /* How many pointers could not be followed, and so mean nothing outside this process. */
  HPVM_DC_ANYWHERE size_t untracked_pointers() const noexcept { return detail.untracked; }

  /* In a hook: makes `member`, a part of `*dst_obj`, a deep copy of `original`. */
  template <class T, class Original>
  void copy(T& member, const Original& original);

  /* In a hook: makes `member` point to a deep copy of `count` elements. */
  template <class T, class Element>
  void copy_array(T* const& member, const Element* original, size_t count);
#endif
} HpvmBuf;

/* What becomes of a pointer that a snapshot cannot follow. */
enum hpvm_untracked {
  HPVM_UNTRACKED_KEEP, /* its bits are kept; it is counted, and its field is reported once */
  HPVM_UNTRACKED_NULL,
  HPVM_UNTRACKED_ERROR
};

typedef struct hpvm_options {
  uint32_t untracked; /* an hpvm_untracked */
  uint32_t reserved[7];
} hpvm_options;

/* Names the first of so many reserved words. An initializer with `{0}` for them stays complete. */
#define HPVM_DC_FIRST_RESERVED(name, count) \
  __extension__ union {                     \
    uint32_t name;                          \
    uint32_t reserved[count];               \
  }

/* How a snapshot from elsewhere is read. All zeros are the defaults. */
typedef struct hpvm_read_options {
  uint64_t max_size; /* zero is 1 GiB for a stream, and no limit otherwise */
  uint32_t trusted;  /* if set, leaves out the checks that an honest program's graph can fail */
  /* If set, a snapshot of an earlier or later version of the type is converted. */
  HPVM_DC_FIRST_RESERVED(migrate, 5);
} hpvm_read_options;

enum hpvm_change_kind {
  HPVM_CHANGE_DEFAULTED,
  HPVM_CHANGE_DROPPED,
  HPVM_CHANGE_CONVERTED,
  HPVM_CHANGE_RENAMED
};

/* One difference that a migration has bridged. */
typedef struct hpvm_change {
  uint32_t kind;       /* an hpvm_change_kind */
  const char* subject; /* a type, or a type and its field, as in "Sensor.gain" */
  const char* text;    /* a sentence that starts with the subject */
} hpvm_change;

enum hpvm_error_code {
  HPVM_OK,
  HPVM_ERROR_OUT_OF_MEMORY,
  HPVM_ERROR_INVALID_ARGUMENT,
  HPVM_ERROR_UNTRACKED_POINTER,
  HPVM_ERROR_BAD_OBJECT,
  HPVM_ERROR_HOOK,
  HPVM_ERROR_IN_USE,
  HPVM_ERROR_NOT_A_SNAPSHOT,
  HPVM_ERROR_MISALIGNED,
  HPVM_ERROR_WRONG_TYPE,
  HPVM_ERROR_INCOMPATIBLE,
  HPVM_ERROR_ESCAPED_POINTER,
  HPVM_ERROR_INTERNAL,
  HPVM_ERROR_UNKNOWN_CLASS,
  HPVM_ERROR_TRUNCATED,
  HPVM_ERROR_DAMAGED,
  HPVM_ERROR_TOO_LARGE,
  HPVM_ERROR_IO,
  HPVM_ERROR_CLOSED, /* the peer has gone; on reading, between two messages */
  HPVM_ERROR_SHAPE_CHANGED,
  HPVM_ERROR_UNSUPPORTED,
  HPVM_ERROR_VTABLE_POINTER,
  HPVM_ERROR_NO_DEVICE,
  HPVM_ERROR_NO_IMAGE,
  HPVM_ERROR_BUILD_FAILED,
  HPVM_ERROR_DEVICE, /* the driver has refused a call, or a kernel has crashed */
  HPVM_ERROR_TIMED_OUT,
  HPVM_ERROR_POOL_FULL,
  HPVM_ERROR_NO_PROTOTYPE,
  HPVM_ERROR_KERNEL_FAILED /* by a throw, an assertion, or a stack that has overflowed */
};

/* The message is stored in place, so that running out of memory can be reported. */
typedef struct hpvm_error {
  uint32_t code; /* an hpvm_error_code */
  char message[1020];
} hpvm_error;

#ifdef __cplusplus
extern "C" {
#endif

/* How many threads may share the writing or the relocation of one large snapshot, in the whole
   process. It starts as one, and zero is one for each processor. The bytes do not depend on it. */
void hpvm_set_threads(uint32_t count);

/* What `migrate` has done to a snapshot that has been loaded, mapped, received or taken from a
   topic. The array lasts as long as the snapshot. The count is zero if it was not migrated. */
const hpvm_change* hpvm_changes(const HpvmBuf* buf, size_t* count);

#ifdef __cplusplus
}
#endif

#pragma pack(pop)

#endif
