/* Snapshots on OpenCL, CUDA and HIP devices, from the host. A driver is loaded when first needed.
   A call that gives a pointer gives null on failure, and the others give an hpvm_error_code. The
   options and the hpvm_error may be null. */
#ifndef HPVM_DCLIB_DEVICE_H
#define HPVM_DCLIB_DEVICE_H

#include "buffer.h"

#pragma pack(push, 8)

#ifdef __cplusplus
extern "C" {
#endif

/* What cl_command_queue, cl_mem and cudaStream_t point to, so that neither SDK is needed. */
struct _cl_command_queue; /* NOLINT(bugprone-reserved-identifier) */
struct _cl_mem;           /* NOLINT(bugprone-reserved-identifier) */
struct CUstream_st;

/* ---- With your own queue or stream ---- */

/* A snapshot in a device's memory. */
typedef struct hpvm_device_buf hpvm_device_buf;

/* Each accepts a kind of pointer that no kernel may follow. All zeros are the defaults. */
typedef struct hpvm_upload_options {
  uint32_t accept_vtables;
  uint32_t accept_untracked;
  uint32_t reserved[6];
} hpvm_upload_options;

/* One write, and then a kernel that relocates it in parallel. Later commands wait for both. */
hpvm_device_buf* hpvm_upload_opencl(struct _cl_command_queue* queue, const HpvmBuf* buf,
                                    const hpvm_upload_options* options, hpvm_error* error);
/* One copy, whose pointers are already right. The stream must outlive the result. */
hpvm_device_buf* hpvm_upload_cuda(struct CUstream_st* stream, const HpvmBuf* buf,
                                  const hpvm_upload_options* options, hpvm_error* error);

/* What a kernel takes as its argument: the first on OpenCL, and otherwise the second. */
struct _cl_mem* hpvm_device_buf_mem(const hpvm_device_buf* buf);
HpvmBuf* hpvm_device_buf_address(const hpvm_device_buf* buf);

/* Waits for the upload's queue or stream, and gives a new snapshot, for hpvm_buf_free. */
HpvmBuf* hpvm_download(const hpvm_device_buf* buf, hpvm_error* error);
void hpvm_device_buf_free(hpvm_device_buf* buf);

/* These move one part of a snapshot, after waiting as a download does. An offset counts from the
   snapshot's first byte. A part that has a pointer in it is refused. */
size_t hpvm_device_buf_root(const hpvm_device_buf* buf);
uint32_t hpvm_device_buf_write(const hpvm_device_buf* buf, size_t offset, const void* bytes,
                               size_t size, hpvm_error* error);
uint32_t hpvm_device_buf_read(const hpvm_device_buf* buf, size_t offset, void* bytes, size_t size,
                              hpvm_error* error);
/* Gives the offset that the pointer at `offset` leads to. A null pointer is an error. */
uint32_t hpvm_device_buf_follow(const hpvm_device_buf* buf, size_t offset, size_t* target,
                                hpvm_error* error);
/* Reads pointers too, and gives the address that they assume for the snapshot. */
uint32_t hpvm_dc_device_buf_peek(const hpvm_device_buf* buf, size_t offset, void* bytes,
                                 size_t size, size_t* base, hpvm_error* error);

/* ---- With the loader ---- */

typedef struct hpvm_device hpvm_device;
typedef struct hpvm_program hpvm_program;

typedef struct hpvm_device_info {
  char api[8]; /* "opencl", "cuda" or "hip" */
  char name[256];
  char platform[128];
  char targets[48]; /* those of `hetero-dc kernel` that it runs, such as "spirv64 spir64" */
  uint64_t memory;
  uint32_t is_gpu;
  uint32_t reserved[7];
} hpvm_device_info;

/* Fills in up to `room` devices, GPUs first, and gives how many there are. None is an error. */
size_t hpvm_device_list(hpvm_device_info* devices, size_t room, hpvm_error* error);
/* The first whose api, name or platform contains `text`, in either case. Null matches any. */
hpvm_device* hpvm_device_open(const char* text, hpvm_error* error);
/* The same, among those that can run an image of the bundle at `path`. */
hpvm_device* hpvm_device_open_for(const char* path, const char* text, hpvm_error* error);
hpvm_device* hpvm_device_open_at(size_t index, hpvm_error* error);
const hpvm_device_info* hpvm_device_describe(const hpvm_device* device);
/* Its programs and snapshots stay usable. */
void hpvm_device_close(hpvm_device* device);

hpvm_device_buf* hpvm_upload(hpvm_device* device, const HpvmBuf* buf,
                             const hpvm_upload_options* options, hpvm_error* error);

/* Plain data that stays on a device. Offsets and sizes are in bytes. */
typedef struct hpvm_device_array hpvm_device_array;

/* It is a copy of `bytes`, or zeros if that is null. */
hpvm_device_array* hpvm_device_array_new(hpvm_device* device, const void* bytes, size_t size,
                                         hpvm_error* error);
uint32_t hpvm_device_array_write(const hpvm_device_array* array, size_t offset, const void* bytes,
                                 size_t size, hpvm_error* error);
uint32_t hpvm_device_array_read(const hpvm_device_array* array, size_t offset, void* bytes,
                                size_t size, hpvm_error* error);
void hpvm_device_array_free(hpvm_device_array* array);

enum hpvm_program_kind {
  HPVM_PROGRAM_BUNDLE,
  HPVM_PROGRAM_OPENCL_C,
  HPVM_PROGRAM_PTX,
  HPVM_PROGRAM_BINARY /* what hpvm_program_binary gave, SPIR, SPIR-V, a cubin or a fatbin */
};

/* `kind` is an hpvm_program_kind. `build_options` are OpenCL's, or null. */
hpvm_program* hpvm_program_load(hpvm_device* device, uint32_t kind, const void* bytes, size_t size,
                                const char* build_options, hpvm_error* error);
/* Loads a bundle. */
hpvm_program* hpvm_program_load_file(hpvm_device* device, const char* path, hpvm_error* error);
/* The whole log of this thread's last load, until its next. An error has room for a part only. */
const char* hpvm_build_log(void);
/* What was loaded, which for a bundle is the chosen image; and what the driver has built from it.
   Both last as long as the program. */
const void* hpvm_program_image(const hpvm_program* program, size_t* size);
const void* hpvm_program_binary(const hpvm_program* program, size_t* size, hpvm_error* error);
void hpvm_program_free(hpvm_program* program);

enum hpvm_argument_kind {
  HPVM_ARGUMENT_VALUE,
  /* On the host. Each goes to the device and, unless it is const, comes back. */
  HPVM_ARGUMENT_ARRAY,
  HPVM_ARGUMENT_CONST_ARRAY,
  HPVM_ARGUMENT_SNAPSHOT,
  HPVM_ARGUMENT_CONST_SNAPSHOT,
  /* An hpvm_device_buf, which stays where it is. */
  HPVM_ARGUMENT_DEVICE_SNAPSHOT,
  /* An hpvm_device_array, likewise. */
  HPVM_ARGUMENT_DEVICE_ARRAY
};

enum hpvm_value_type { HPVM_VALUE_INTEGER, HPVM_VALUE_FLOAT, HPVM_VALUE_STRUCT };

typedef struct hpvm_argument {
  uint32_t kind; /* an hpvm_argument_kind */
  uint32_t type; /* an hpvm_value_type: of the value, or of the array's elements */
  const void* data;
  size_t size;          /* likewise */
  size_t count;         /* of the array's elements */
  uint64_t fingerprint; /* of a struct's type; with zero, only its size is checked */
} hpvm_argument;

/* Runs exactly threads[0] * threads[1] * threads[2] threads, and waits for them. After a failure
   the host's snapshots and arrays are as they were. */
uint32_t hpvm_launch(const hpvm_program* program, const char* kernel, const size_t threads[3],
                     const hpvm_argument* arguments, size_t count, hpvm_error* error);
/* The same, in groups of this size. With null or zeros the library chooses one. */
uint32_t hpvm_launch_in_groups(const hpvm_program* program, const char* kernel,
                               const size_t threads[3], const size_t group[3],
                               const hpvm_argument* arguments, size_t count, hpvm_error* error);
/* The same, but it does not wait, so it takes only values and what is on the device already. The
   device's next call that waits reports a failure, and the launches after the one that failed do
   nothing. */
uint32_t hpvm_start(const hpvm_program* program, const char* kernel, const size_t threads[3],
                    const size_t group[3], const hpvm_argument* arguments, size_t count,
                    hpvm_error* error);
uint32_t hpvm_device_wait(hpvm_device* device, hpvm_error* error);

#ifdef __cplusplus
}
#endif

#pragma pack(pop)

#endif
