/* The one definition of what generated code, the headers and libdclib say to each other.
   Programs do not use these names. */
#ifndef HPVM_DCLIB_DETAIL_ABI_H
#define HPVM_DCLIB_DETAIL_ABI_H

#include "../buffer.h"
#include "../heap.h"

#pragma pack(push, 8)

#ifdef __cplusplus
extern "C" {
#endif

/* Generated code asserts this, and the entry points that take a root carry it in their names. */
enum hpvm_dc_version { HPVM_DC_ABI = 2 };

/* ---- The schema: what hetero-dc knows of the program's types ---- */

enum hpvm_dc_kind {
  HPVM_DC_SCALAR,
  HPVM_DC_BYTE,         /* char and its kin, whose arrays may hold other objects */
  HPVM_DC_POINTER,      /* raw, or a reference; `element` is null for void */
  HPVM_DC_CODE_POINTER, /* `count` is 0 for a plain function's, and otherwise 1 */
  HPVM_DC_VTABLE_POINTER,
  HPVM_DC_ARRAY,
  HPVM_DC_RECORD,
  HPVM_DC_MANAGED, /* a library record whose fixup function writes all of it */
  HPVM_DC_UNKNOWN, /* not understood; only a hook can fill it */
  HPVM_DC_STORAGE, /* a pointer that owns its elements; the enclosing record knows how many */
  HPVM_DC_UNIQUE,
  HPVM_DC_VECTOR,
  HPVM_DC_RANGE, /* a vector without a capacity */
  HPVM_DC_BIT_VECTOR,
  HPVM_DC_STRING,
  HPVM_DC_DEQUE,
  HPVM_DC_LIST,
  HPVM_DC_FORWARD_LIST,
  HPVM_DC_TREE,
  HPVM_DC_HASH,
  HPVM_DC_PATH,
  HPVM_DC_SHARED_COUNT, /* `count` is 1 for Boost's control blocks, and otherwise 0 */
  HPVM_DC_WEAK_COUNT,   /* likewise */
  HPVM_DC_REBUILT,      /* room for an object with a stored_as; `element` is its stored form */
  HPVM_DC_INSIDE,       /* a pointer that leads `count` bytes on from itself; the sum wraps */
  HPVM_DC_RING
};

enum hpvm_dc_flag {
  HPVM_DC_DEFERRED = 1 << 0,   /* may own its own kind, so it is copied from the worklist */
  HPVM_DC_PREFIX = 1 << 1,     /* another type starts with this one */
  HPVM_DC_TEXT = 1 << 2,       /* a character type of string literals */
  HPVM_DC_RAW = 1 << 3,        /* a union of bytes, which may hold other objects */
  HPVM_DC_OPEN_ENDED = 1 << 4, /* ends with a flexible array */
  HPVM_DC_DYNAMIC = 1 << 5,    /* starts with a vtable pointer */
  HPVM_DC_KEYED = 1 << 23,     /* leads to a container that has an hpvm_dc_keys */

  HPVM_DC_OF_ONE_FILE = 1 << 21, /* another file's type of this name is another type */
  HPVM_DC_EXTENDED = 1 << 22,    /* a class without a vtable adds fields to this one */
  HPVM_DC_OWNERSHIP = 1 << 26,   /* an hpvm_dc_ownership for each member follows the members */
  HPVM_DC_OWNING = 1 << 27,      /* a pointer with a count, whose array is freed through it */

  /* Its storage may be better aligned than its elements. A container's `extent`, if it has one,
     gives its allocator's promise. A pointer's `count` has a bit for each alignment that it may
     have. */
  HPVM_DC_ALIGNED = 1 << 24,

  /* Of a container. */
  HPVM_DC_LIBCXX = 1 << 6,       /* laid out by libc++, not libstdc++ */
  HPVM_DC_CACHED_HASH = 1 << 7,  /* each node holds its key's hash */
  HPVM_DC_INTEGER_HASH = 1 << 8, /* the key is its own hash */
  HPVM_DC_SIGNED_KEY = 1 << 9,
  HPVM_DC_ASCENDING_ADDRESS = 1 << 10, /* the key is a pointer, and its value gives the order */
  HPVM_DC_DESCENDING_ADDRESS = 1 << 11,
  HPVM_DC_ITERATED = 1 << 12, /* a deque's iterator may be in the graph, so chunks are kept */

  /* Of a pointer. */
  HPVM_DC_SINGLE = 1 << 13,      /* to one live object, wherever that was allocated */
  HPVM_DC_POSITION = 1 << 14,    /* into a container, which it never brings along */
  HPVM_DC_TERMINATED = 1 << 15,  /* to a string */
  HPVM_DC_NEW_ARRAY = 1 << 16,   /* to the result of new[] */
  HPVM_DC_COOKIE = 1 << 17,      /* which has its count before it */
  HPVM_DC_VIEW = 1 << 18,        /* to a stretch of what may be a longer array */
  HPVM_DC_OWN_DELETER = 1 << 25, /* of a unique_ptr with a deleter of the user's */
  HPVM_DC_ADVANCED = 1 << 28,    /* that the program's code adds to */
  HPVM_DC_CAPACITY = 1 << 29,    /* to the end of the room of an array beside it */
  HPVM_DC_FROM_MALLOC = 1 << 30, /* of a unique_ptr whose deleter always calls free */

  /* Of one field's type. */
  HPVM_DC_HIDING = 1 << 19, /* plain data in which the program may keep addresses */
  HPVM_DC_PLAIN = 1 << 20   /* the user has said that it keeps none there */
};

/* Of an allocator's alignment: what malloc gives anyway, and the most that a snapshot keeps. */
enum hpvm_dc_promise { HPVM_DC_ALWAYS_PROMISED = 16, HPVM_DC_MOST_PROMISED = 4096 };

/* With this bit, the `extent` is no promise: each other bit is an alignment that it may have. */
enum hpvm_dc_guess { HPVM_DC_ONLY_NAMED = 1 };

struct hpvm_dc_type;
struct hpvm_dc_writer;

/* Names a C++ type to the heap, also in files that hetero-dc never sees. */
typedef struct hpvm_dc_tag {
  const char* (*signature)(void); /* of a function template, which spells the type */
  uint64_t size;
  uint32_t align;
  uint32_t plain; /* a number, or an array of them */
  uint32_t id;    /* given on first use */
} hpvm_dc_tag;

/* What only the user's compiler can supply. Any field may be null. */
typedef struct hpvm_dc_binding {
  hpvm_dc_tag* tag;
  const char* local_name; /* takes the tag's place for a type that cannot be named */
  void (*hook)(HpvmBuf* buf, void* copy, void* original);
  int (*less)(const void* container, const void* left, const void* right);
  uint64_t (*hash)(const void* container, const void* element);
  int64_t (*extent)(const char* object); /* in bytes, with its flexible array; or negative */
} hpvm_dc_binding;

typedef struct hpvm_dc_member {
  const char* name; /* empty for a base, and for a library's inner parts */
  uint64_t offset;
  const struct hpvm_dc_type* type;
} hpvm_dc_member;

/* libdclib's notes on a type. They start as zero. */
typedef struct hpvm_dc_state {
  uint32_t number;
  uint32_t reported;
  void* described;
} hpvm_dc_state;

/* Allocates if `block` is null, and gives null on failure. Otherwise it frees the block. */
typedef void* (*hpvm_dc_memory)(void* block, size_t size, size_t align);

enum hpvm_dc_destruction { HPVM_DC_UNNAMED, HPVM_DC_TRIVIAL, HPVM_DC_NONTRIVIAL };

/* What `restore` needs of a type from the user's compiler. Any function may be null. */
typedef struct hpvm_dc_revival {
  hpvm_dc_memory memory;       /* of a container's storage, or of an object from `new` */
  hpvm_dc_memory array_memory; /* of a class that has its own `new[]` */
  void (*destroy)(void* first, size_t count);
  uint64_t (*hash)(const void* container, const void* element);
  /* Gives a control block whose deleter is `drop`, or calls that and gives null. */
  void* (*make_control)(void* payload, void (*drop)(void* payload));
  void (*construct)(void* place);
  uint32_t destruction; /* an hpvm_dc_destruction */
} hpvm_dc_revival;

enum hpvm_dc_part {
  HPVM_DC_NO_PART,
  HPVM_DC_OWNS,
  HPVM_DC_BORROWS,
  HPVM_DC_SHARES,
  HPVM_DC_USE_COUNT,
  HPVM_DC_SHARES_ARRAY /* its record's `construct` makes that one of the array's owners */
};

/* How hetero-dc knows, from the weakest reason. */
enum hpvm_dc_basis { HPVM_DC_PRESUMED, HPVM_DC_LIKELY, HPVM_DC_SEEN, HPVM_DC_STATED };

enum hpvm_dc_freeing {
  HPVM_DC_BY_ANY,
  HPVM_DC_BY_DELETE,
  HPVM_DC_BY_DELETE_ARRAY,
  HPVM_DC_BY_OPERATOR_DELETE,
  HPVM_DC_BY_FREE,
  HPVM_DC_BY_HPVM_FREE,
  HPVM_DC_BY_HPVM_DELETE,
  HPVM_DC_BY_FUNCTION,
  HPVM_DC_BY_DELETER /* whose code does not show how */
};

/* What `restore` is told of a member, and of the pointers in the library's types inside it. */
typedef struct hpvm_dc_ownership {
  uint8_t part;           /* an hpvm_dc_part */
  uint8_t basis;          /* an hpvm_dc_basis */
  uint8_t freeing;        /* an hpvm_dc_freeing */
  uint8_t capacity_basis; /* an hpvm_dc_basis */
  uint32_t capacity;      /* one more than the index of the member that is its capacity, or zero */
  hpvm_dc_memory memory;  /* for HPVM_DC_BY_FUNCTION */
} hpvm_dc_ownership;

/* What one file's generated code describes. */
typedef struct hpvm_dc_file {
  const char* schema; /* encoded as in a snapshot */
  uint64_t schema_size;
  const struct hpvm_dc_type* types;
  uint64_t type_count;
  const hpvm_dc_revival* revivals; /* one for each type; null unless the file calls restore */
  void* decoded;                   /* libdclib's; it starts as null */
} hpvm_dc_file;

typedef struct hpvm_dc_type {
  const char* name;
  uint64_t fingerprint;
  uint64_t size;
  uint32_t align;
  uint32_t kind;
  uint32_t flags;
  const struct hpvm_dc_type* element; /* another file's, if this one only declares its class */
  uint64_t count; /* of an array's elements, or of `members`; or the offset of a tree or table in
                     its container */
  const hpvm_dc_member* members;
  /* Copies the plain data and leaves all other bytes alone. Null if there is none, or if
     `snapshot` is null. */
  void (*values)(char* to, const char* from);
  /* Writes all that `values` does not: pointers, and library types. Null if there are none. */
  void (*fixup)(struct hpvm_dc_writer* w, uint64_t at, const char* from);
  /* Writes every byte of `count` objects. Null if memcpy does that. */
  void (*snapshot)(struct hpvm_dc_writer* w, uint64_t at, const char* from, uint64_t count);
  const hpvm_dc_binding* binding;
  hpvm_dc_state* state;
  hpvm_dc_file* file;
  uint32_t schema_index; /* among the types of the file's schema */
} hpvm_dc_type;

typedef struct hpvm_dc_root {
  const hpvm_dc_type* type;
  uint64_t fingerprint; /* zero if it depends on a class that another file defines */
  /* Bit `fingerprint % 64` is set for each type whose storage a raw pointer may point into. */
  uint64_t aliased;
  uint64_t align; /* that this build's vector instructions need */
} hpvm_dc_root;

/* A polymorphic class. Its vtable pointers lie at fixed distances into its vtable group. */
typedef struct hpvm_dc_class {
  hpvm_dc_root root;      /* its fingerprint stands for the class in a snapshot */
  const void* vtables;    /* null if the program has none for it */
  uint32_t address_point; /* the distance of its first vtable pointer */
  uint32_t is_exact;      /* or only the least that the distance can be */
} hpvm_dc_class;

void hpvm_dc_register_v2(const hpvm_dc_class* classes, size_t count);
void hpvm_dc_unregister(const hpvm_dc_class* classes, size_t count);
/* Gives the vtable of a shared_ptr's control block that frees nothing. The library is 0 for
   libstdc++, 1 for libc++ and 2 for Boost. */
void hpvm_dc_register_control(int library, const void* vtable, const hpvm_dc_type* file);
void hpvm_dc_unregister_control(int library, const hpvm_dc_type* file);

typedef struct hpvm_dc_key_functions {
  /* Gives a copy of the container's hash or comparison, or null on failure. Or it frees `held`. */
  void* (*hold)(const void* container, void* held);
  /* Stores the hash of `left`, or 1 if that comes before `right`. Gives 0 after an exception. */
  int (*call)(void* held, const void* left, const void* right, uint64_t* result);
} hpvm_dc_key_functions;

enum hpvm_dc_key_flag {
  HPVM_DC_KEYS_UNIQUE = 1 << 0,
  HPVM_DC_KEYS_BY_ADDRESS = 1 << 1,       /* the library compares addresses, and follows none */
  HPVM_DC_KEYS_FLAT_ADDRESSES = 1 << 2,   /* its keys hold addresses, and lie in a vector */
  HPVM_DC_KEYS_HASHED_ADDRESSES = 1 << 3, /* they hold addresses, which its hash may use */
  HPVM_DC_KEYS_HEAP = 1 << 4,             /* they are a binary heap in a vector */
  HPVM_DC_KEYS_REBUILT = 1 << 5,          /* its function may reach an HPVM_DC_REBUILT object */
  HPVM_DC_KEYS_FOR_MIGRATION = 1 << 6     /* its order is the same in every process */
};

/* A set, a map or a hash table whose order may be another in each process. */
typedef struct hpvm_dc_keys {
  const hpvm_dc_type* type;        /* the whole container */
  hpvm_dc_key_functions functions; /* null if the file cannot compare its keys */
  /* The offset of its tree or table, or those of its vectors. After one vector's, it may have the
     size of the key that each element starts with. */
  uint64_t headers[2];
  uint64_t state_offset; /* of its hash or comparison */
  uint64_t state_size;
  uint32_t header_count;
  uint32_t flags;
} hpvm_dc_keys;

void hpvm_dc_register_keys(const hpvm_dc_keys* keys, size_t count);
void hpvm_dc_unregister_keys(const hpvm_dc_file* file);

/* A type with a stored_as. Its stored form is a word for libdclib, and then the stored value. After
   a failure, a function leaves the cause in `why`, which has HPVM_DC_CAUSE_SIZE bytes. */
typedef struct hpvm_dc_form {
  hpvm_dc_root root;
  /* Gives a form from `new`, or null. Without an object its value is empty. A file that has no use
     for the type leaves the functions null. */
  void* (*store)(const void* object, char* why);
  void (*release)(void* form);
  /* Gives 0 on failure. */
  int (*rebuild)(void* room, const void* form, char* why);
  void (*destroy)(void* object);
  /* Gives `visit` the address of each element that the object owns. Null if those are not known. */
  void (*each_element)(const void* object, void (*visit)(void* context, const void* element),
                       void* context);
  uint32_t rank; /* it is greater than that of each such type that the form only leads to */
  uint32_t has_stored_elements; /* they are laid out like those of the vector that is stored */
} hpvm_dc_form;

enum hpvm_dc_cause { HPVM_DC_CAUSE_SIZE = 256 };

void hpvm_dc_register_forms(const hpvm_dc_form* forms, size_t count);
void hpvm_dc_unregister_forms(const hpvm_dc_file* file);

/* The program's own code for the value of a field that a migrated snapshot lacks. */
typedef struct hpvm_dc_initial {
  const hpvm_dc_type* record;
  const char* field; /* null for the record's default constructor */
  hpvm_dc_root made; /* the field's type, or the record */
  /* Makes the object, shows it to `use` and destroys it. After an exception it gives 0, and leaves
     the cause in `why`, which has HPVM_DC_CAUSE_SIZE bytes. */
  int (*lend)(void (*use)(void* context, const void* object), void* context, char* why);
  const char* excuse; /* if `lend` is null: why, and the remedy */
  uint64_t number;    /* if both are null: the bytes of a field that is a number or an enum */
  const char* reads;  /* the other fields that its initializer reads, with spaces between them */
} hpvm_dc_initial;

void hpvm_dc_register_initials(const hpvm_dc_initial* all, size_t count);
void hpvm_dc_unregister_initials(const hpvm_dc_file* file);

/* A function or a global that an HPVM_DC_CODE_POINTER may lead to. The texts are as in a schema. An
   entry without a name has a type_info, and stands for all those of the same class. */
typedef struct hpvm_dc_named {
  const char* name;
  const char* pointer;
  const char* instance;
  const char* place;
  const void* address; /* null if the program has no such thing */
  uint64_t offset;     /* from there to what the pointers lead to */
  uint64_t count;      /* zero for a member function; `address` is then that of a pointer to it */
  uint64_t step;
} hpvm_dc_named;

void hpvm_dc_register_named(const hpvm_dc_named* all, size_t count);
void hpvm_dc_unregister_named(const hpvm_dc_named* all);

/* ---- A snapshot being written ---- */

/* Objects that have their place in the buffer and await copying. */
typedef struct hpvm_dc_task {
  const hpvm_dc_type* type;
  uint64_t at;
  const char* from;
  uint64_t count;
} hpvm_dc_task;

/* A raw pointer whose slot still holds the original address. */
typedef struct hpvm_dc_link {
  const hpvm_dc_type* type;
  uint64_t at;
} hpvm_dc_link;

/* `data` and `bitmap` move whenever space is reserved. No name here is one of Qt's macros. */
typedef struct hpvm_dc_writer {
  char* data;
  uint64_t used;
  uint64_t capacity;
  uint64_t* bitmap;
  uint64_t aliased;
  hpvm_dc_task* tasks;
  uint64_t task_count;
  uint64_t task_capacity;
  hpvm_dc_link* links;
  uint64_t link_count;
  uint64_t link_capacity;
  uint64_t large; /* an array of more bytes than this is left to the worklist */
} hpvm_dc_writer;

/* The slow paths. A failure is kept in the writer, and those that return an offset give zero. */
uint64_t hpvm_dc_reserve_slow(hpvm_dc_writer* w, uint64_t count, const hpvm_dc_type* type);
void hpvm_dc_mark_unaligned(hpvm_dc_writer* w, uint64_t at);
void hpvm_dc_defer_slow(hpvm_dc_writer* w, const hpvm_dc_task* task);
void hpvm_dc_link_slow(hpvm_dc_writer* w, const hpvm_dc_type* pointer, uint64_t at);
void hpvm_dc_claim(hpvm_dc_writer* w, const hpvm_dc_task* storage);
void hpvm_dc_unique_aliased(hpvm_dc_writer* w, uint64_t at, const char* target,
                            const hpvm_dc_type* element);
void hpvm_dc_storage(hpvm_dc_writer* w, uint64_t at, const char* from, const hpvm_dc_type* pointer,
                     int64_t count);
/* Comes before a vector or a string that is HPVM_DC_ALIGNED. */
void hpvm_dc_align_storage(hpvm_dc_writer* w, const char* from, const hpvm_dc_type* type);
void hpvm_dc_container(hpvm_dc_writer* w, uint64_t at, const char* from, const hpvm_dc_type* type);
void hpvm_dc_code_pointer(hpvm_dc_writer* w, uint64_t at, const char* from,
                          const hpvm_dc_type* type);
/* For a pointer that counts bytes from itself, and has the value `null` if it leads nowhere. */
void hpvm_dc_relative(hpvm_dc_writer* w, uint64_t at, const char* from, const hpvm_dc_type* pointer,
                      uint8_t null);
void hpvm_dc_vtable_pointer(hpvm_dc_writer* w, uint64_t at, const char* from,
                            const hpvm_dc_type* type);
void hpvm_dc_counted(hpvm_dc_writer* w, uint64_t at, const char* from, const hpvm_dc_type* pointer,
                     int64_t count);
/* Copies the first `count` elements of an array member; a flexible one has a `count` of zero. */
void hpvm_dc_elements(hpvm_dc_writer* w, uint64_t at, const char* from, const hpvm_dc_type* array,
                      int64_t count);
/* How many bytes of its block lie from `address` on, or -1 if it is not on the tracked heap. */
int64_t hpvm_dc_room(const char* address);
/* Looks for addresses in copied plain data. Unless it `is_sure`, it passes over low ones. */
void hpvm_dc_hidden(hpvm_dc_writer* w, uint64_t at, uint64_t size, const hpvm_dc_type* type,
                    int is_sure);
/* The same for a record's bit-field, which starts at the bit `first` of the byte at `from`. */
void hpvm_dc_hidden_bits(hpvm_dc_writer* w, const char* from, uint32_t first, uint32_t width,
                         const hpvm_dc_type* record, const char* name);
/* Checks an integer that counts bytes from itself, or from its record, in which it has this offset.
 */
void hpvm_dc_distance(hpvm_dc_writer* w, const char* from, uint64_t offset,
                      const hpvm_dc_type* type);
/* An object does not meet an HPVM_REQUIRE. `why` goes on from its field's name. */
void hpvm_dc_refuse(hpvm_dc_writer* w, const hpvm_dc_type* type, const char* why);
void hpvm_dc_skip(hpvm_dc_writer* w, uint64_t at, const char* from, const hpvm_dc_type* type);
void hpvm_dc_sparse_gaps(hpvm_dc_writer* w, uint64_t at, const char* from,
                         const hpvm_dc_type* type);
void hpvm_dc_rebuilt(hpvm_dc_writer* w, uint64_t at, const char* from, const hpvm_dc_type* type,
                     const hpvm_dc_form* form);
void hpvm_dc_run_hook(hpvm_dc_writer* w, uint64_t at, const char* from, const hpvm_dc_type* type);

/* ---- What the public headers call ---- */

/* As the first reserved word of an hpvm_options, it asks for an audit. A member of its own would
   leave programs' initializers incomplete. */
enum hpvm_dc_option { HPVM_DC_AUDIT = 0x41554454 };

/* Writes into `*buf`, which may be null, and may replace it. Returns an hpvm_error_code. */
uint32_t hpvm_dc_snapshot_v2(HpvmBuf** buf, const void* object, const hpvm_dc_root* root,
                             const hpvm_options* options, hpvm_error* error);
void hpvm_dc_release(HpvmBuf* buf);
void* hpvm_dc_use_v2(HpvmBuf* buf, const hpvm_dc_root* root);
void hpvm_dc_done(HpvmBuf* buf);
__attribute__((noreturn)) void hpvm_dc_abort(const char* call, const char* message);

/* In these, the options and the error may be null. Those that give a pointer give null on failure,
   and the others an hpvm_error_code. */
void* hpvm_dc_open_v2(void* bytes, size_t size, const hpvm_dc_root* root,
                      const hpvm_read_options* options, hpvm_error* error);
/* Like hpvm_dc_use_v2, but hpvm_dc_close ends the use. */
void* hpvm_dc_view_v2(HpvmBuf* buf, const hpvm_dc_root* root);
void hpvm_dc_close(void* bytes);
uint32_t hpvm_dc_save(const HpvmBuf* buf, const char* path, hpvm_error* error);
uint32_t hpvm_dc_save_compressed(const HpvmBuf* buf, const char* path, hpvm_error* error);
HpvmBuf* hpvm_dc_load_v2(const char* path, const hpvm_dc_root* root,
                         const hpvm_read_options* options, hpvm_error* error);
HpvmBuf* hpvm_dc_load_bytes_v2(const void* bytes, size_t size, const hpvm_dc_root* root,
                               const hpvm_read_options* options, hpvm_error* error);
HpvmBuf* hpvm_dc_map_v2(const char* path, const hpvm_dc_root* root,
                        const hpvm_read_options* options, hpvm_error* error);
uint32_t hpvm_dc_send(int descriptor, const HpvmBuf* buf, hpvm_error* error);
uint32_t hpvm_dc_send_compressed(int descriptor, const HpvmBuf* buf, hpvm_error* error);
HpvmBuf* hpvm_dc_receive_v2(int descriptor, const hpvm_dc_root* root,
                            const hpvm_read_options* options, hpvm_error* error);
/* The two functions stand for `new` and `new[]`. C passes null, and gets malloc. */
void* hpvm_dc_restore_v2(const HpvmBuf* buf, const hpvm_dc_root* root, hpvm_dc_memory single,
                         hpvm_dc_memory array, hpvm_error* error);
uint32_t hpvm_dc_write_back_v2(const HpvmBuf* buf, void* object, const hpvm_dc_root* root,
                               hpvm_error* error);

/* A snapshot as it travels: with a checksum, and without an address. */
typedef struct hpvm_dc_parcel {
  struct hpvm_dc_header header;
  const char* body; /* all that follows the header */
  HpvmBuf* copy;    /* null, or what the body lies in; release it afterwards */
} hpvm_dc_parcel;

/* For a transport that libdclib does not link against. The receiver passes the header to
   hpvm_dc_expect, fills in the body, and has hpvm_dc_accept_v2 validate it or free it. */
uint32_t hpvm_dc_pack(const HpvmBuf* buf, hpvm_dc_parcel* parcel, hpvm_error* error);
HpvmBuf* hpvm_dc_expect(const struct hpvm_dc_header* header, const hpvm_read_options* options,
                        hpvm_error* error);
HpvmBuf* hpvm_dc_accept_v2(HpvmBuf* buf, const hpvm_dc_root* root, const hpvm_read_options* options,
                           hpvm_error* error);

/* Aborts if `block` lies in a snapshot, where nothing can be freed. */
void hpvm_dc_check_free(const void* block);

/* A form of operator new[] or delete[], as libdclib-guard finds it. */
typedef struct hpvm_dc_array_operator {
  const char* symbol;
  void* first;      /* the definition that the symbol leads to */
  void* own;        /* the guard's */
  void* redirected; /* the guard's that goes on to `first` */
} hpvm_dc_array_operator;

/* The guard's record of the blocks from new[]. The table has every form, and stays. */
void hpvm_dc_watch_arrays(const hpvm_dc_array_operator* operators, size_t count);
void hpvm_dc_note_array(const void* block, size_t size);
void hpvm_dc_forget_array(const void* block);

void hpvm_dc_hook_copy(HpvmBuf* buf, const void* member, const void* original,
                       const hpvm_dc_root* root);
void hpvm_dc_hook_copy_array(HpvmBuf* buf, const void* member, const void* original, size_t count,
                             const hpvm_dc_root* pointer);
void hpvm_dc_hook_threw(HpvmBuf* buf);

/* `count` objects, all of which will be constructed. */
void* hpvm_dc_new(hpvm_dc_tag* tag, size_t count);
/* Zeroed room for a container's elements. */
void* hpvm_dc_new_storage(hpvm_dc_tag* tag, size_t count);
/* Room for a matrix's numbers. */
void* hpvm_dc_new_numbers(size_t alignment, size_t size);
/* For operator new and operator new[]. */
void* hpvm_dc_operator_new(size_t alignment, size_t size, int is_array);
/* The size of the live block that `object` lies in. Aborts, naming `call`, if there is none. */
size_t hpvm_dc_live_size(const void* object, const char* call);

#ifdef __cplusplus
}
#endif

#pragma pack(pop)

#endif
