/* Topics: publish and subscribe through shared memory, without a copy. hpvm_dclib.h adds the calls
   that take a type. A call that gives a uint32_t gives an hpvm_error_code. The options and the
   hpvm_error may be null. Any thread may use an endpoint, until one closes it. */
#ifndef HPVM_DCLIB_TOPIC_H
#define HPVM_DCLIB_TOPIC_H

#include "buffer.h"
#include "device.h"

#pragma pack(push, 8)

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hpvm_publisher hpvm_publisher;
typedef struct hpvm_subscriber hpvm_subscriber;

/* A timeout is in nanoseconds, or this. A negative one has passed. */
#define HPVM_FOREVER INT64_MAX

enum hpvm_domain_kind {
  HPVM_DOMAIN_HOST,
  HPVM_DOMAIN_DEVICE, /* the handle is an hpvm_device* */
  HPVM_DOMAIN_OPENCL, /* a cl_command_queue */
  HPVM_DOMAIN_CUDA    /* a cudaStream_t, which must outlive the endpoint and its messages */
};

/* Where an endpoint's messages lie. */
typedef struct hpvm_domain {
  uint32_t kind;           /* an hpvm_domain_kind */
  uint32_t accept_vtables; /* as for an upload */
  void* handle;
} hpvm_domain;

enum hpvm_allocator_kind {
  HPVM_ALLOCATOR_DYNAMIC, /* grows, up to `size` unless that is zero */
  HPVM_ALLOCATOR_STATIC,  /* takes `size` bytes at once, and no more */
  HPVM_ALLOCATOR_CUSTOM   /* likewise, and the functions place the messages in them */
};

#define HPVM_NO_ROOM SIZE_MAX

typedef struct hpvm_allocator {
  uint32_t kind;         /* an hpvm_allocator_kind */
  uint32_t max_messages; /* unless it is dynamic; zero is size / 256, up to 1024 */
  uint64_t size;
  /* These deal in offsets. They are called one at a time, on any thread, until the endpoint is
     closed, and must not use the topic. `allocate` may give HPVM_NO_ROOM. `resize` may be null; it
     gives whether the block now has the new size, where it lies. */
  void* context;
  size_t (*allocate)(void* context, size_t size, size_t alignment);
  void (*deallocate)(void* context, size_t offset, size_t size);
  int (*resize)(void* context, size_t offset, size_t size, size_t new_size);
} hpvm_allocator;

/* In both, all zeros are the defaults. */
typedef struct hpvm_publisher_options {
  hpvm_domain domain;
  hpvm_allocator allocator;
  uint32_t with_group;     /* the topic is the effective group's, and not the user's */
  uint32_t null_untracked; /* a pointer that cannot be followed is null, and not an error */
  /* If set, it may join publishers of other versions of its type. */
  HPVM_DC_FIRST_RESERVED(migrate, 7);
  uint32_t keep_last; /* how many of its last messages a subscriber that opens later gets */
} hpvm_publisher_options;

typedef struct hpvm_subscriber_options {
  uint64_t depth;     /* how many messages may wait; zero is 16 */
  uint32_t hold_back; /* publishers wait while that many do; otherwise the oldest is dropped */
  uint32_t with_group;
  hpvm_domain domain;
  hpvm_allocator allocator; /* for the copies that it makes */
  /* If set, messages of other versions of its type are converted. */
  HPVM_DC_FIRST_RESERVED(migrate, 8);
} hpvm_subscriber_options;

/* Over all the topic's processes. */
typedef struct hpvm_topic_stats {
  uint64_t publishers;
  uint64_t subscribers;
  uint64_t published;
  uint64_t copies;         /* from one domain to another */
  uint64_t private_copies; /* on the host, of messages that a process cannot use where they lie */
  uint64_t shared_bytes;
  uint64_t reserved[6];
} hpvm_topic_stats;

/* On the host these have a root and a buf, and on a device a device_buf, which is not yours to
   free. Each may be moved by assignment, and may outlive its endpoint. */
typedef struct hpvm_message {
  const void* root;
  const HpvmBuf* buf;
  const hpvm_device_buf* device_buf;
  uint64_t sequence; /* how many the topic had before it */
  uint64_t detail[8];
} hpvm_message;

typedef struct hpvm_loan {
  void* root;
  HpvmBuf* buf;
  hpvm_device_buf* device_buf;
  uint64_t detail[13];
} hpvm_loan;

/* Fills in a message with the prototype's shape. Its values are the prototype's or an earlier
 * loan's. */
uint32_t hpvm_borrow(hpvm_publisher* publisher, hpvm_loan* loan, hpvm_error* error);
/* Success empties the loan. After a failure it is still yours. */
uint32_t hpvm_publish_loan(hpvm_publisher* publisher, hpvm_loan* loan, int64_t timeout,
                           hpvm_error* error);
/* Gives it back unpublished, unless it is empty. */
void hpvm_loan_release(hpvm_loan* loan);
/* Waits for the upload's queue. Success takes `*buf` over and makes it null; a failure may change
 * it. */
uint32_t hpvm_publish_device_buf(hpvm_publisher* publisher, hpvm_device_buf** buf, int64_t timeout,
                                 hpvm_error* error);
uint32_t hpvm_wait_for_subscribers(hpvm_publisher* publisher, size_t count, int64_t timeout,
                                   hpvm_error* error);
/* How many of its messages in shared memory wait, are kept, are held or are lent. */
uint64_t hpvm_publisher_in_use(const hpvm_publisher* publisher);
hpvm_topic_stats hpvm_publisher_stats(const hpvm_publisher* publisher);
/* What it has published can still be taken. */
void hpvm_publisher_close(hpvm_publisher* publisher);

/* Fills in the oldest message that waits, or empties it and gives HPVM_ERROR_TIMED_OUT. */
uint32_t hpvm_take(hpvm_subscriber* subscriber, int64_t timeout, hpvm_message* message,
                   hpvm_error* error);
/* When it was published, in nanoseconds since 1970. Zero if it is empty. */
int64_t hpvm_message_time(const hpvm_message* message);
/* Does nothing if it is empty. */
void hpvm_message_release(hpvm_message* message);
/* It polls as readable while a message waits; do not read or close it. A failure gives -1. */
int hpvm_subscriber_descriptor(hpvm_subscriber* subscriber, hpvm_error* error);
uint64_t hpvm_subscriber_waiting(const hpvm_subscriber* subscriber);
uint64_t hpvm_subscriber_dropped(const hpvm_subscriber* subscriber);
hpvm_topic_stats hpvm_subscriber_stats(const hpvm_subscriber* subscriber);
void hpvm_subscriber_close(hpvm_subscriber* subscriber);

/* What the calls that take a type come to. Programs do not use these names. */
struct hpvm_dc_root;
hpvm_publisher* hpvm_dc_publisher_open_v2(const char* name, const struct hpvm_dc_root* root,
                                          const hpvm_publisher_options* options, hpvm_error* error);
hpvm_subscriber* hpvm_dc_subscriber_open_v2(const char* name, const struct hpvm_dc_root* root,
                                            const hpvm_subscriber_options* options,
                                            hpvm_error* error);
uint32_t hpvm_dc_publish_v2(hpvm_publisher* publisher, const void* object,
                            const struct hpvm_dc_root* root, int64_t timeout, hpvm_error* error);
uint32_t hpvm_dc_set_prototype_v2(hpvm_publisher* publisher, const void* object,
                                  const struct hpvm_dc_root* root, hpvm_error* error);

#ifdef __cplusplus
}
#endif

#pragma pack(pop)

#endif
