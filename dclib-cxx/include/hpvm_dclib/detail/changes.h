/* How generated code asks the compiler whether a type has changed in a way that moves no field.
   Each check has a number, and a message that names the type and the cause. */
#ifndef HPVM_DCLIB_DETAIL_CHANGES_H
#define HPVM_DCLIB_DETAIL_CHANGES_H

#include "abi.h"
#include "notes.h"

#if defined(HPVM_DC_ASKS_GCC) || defined(HPVM_DC_ASKS_CLANG)
#define HPVM_DC_FINDS_CHANGES

#define HPVM_DC_STALE(message) \
  message                      \
      ", so the generated file is stale: run hetero-dc again, with the same flags as the compiler"

/* Checks a constant. An explicit instantiation may name private members. */
#ifdef __cplusplus
#define HPVM_DC_EXPECT(number, message, ...)         \
  template <bool HpvmSame>                           \
  struct hpvm_dc_expect_##number {                   \
    static_assert(HpvmSame, HPVM_DC_STALE(message)); \
  };                                                 \
  template struct hpvm_dc_expect_##number<(__VA_ARGS__)>
#else
#define HPVM_DC_EXPECT(number, message, ...) _Static_assert(__VA_ARGS__, HPVM_DC_STALE(message))
#endif

#ifdef HPVM_DC_ASKS_GCC
#define HPVM_DC_FOLDED __optimize__("O2"), __no_sanitize__("address", "thread", "undefined")
#define HPVM_DC_KEPT __noipa__
#else
#define HPVM_DC_FOLDED __no_sanitize__("address", "memory", "thread", "undefined")
#define HPVM_DC_KEPT __noinline__
#endif
#define HPVM_DC_FOLDED_INLINE \
  static inline __attribute__((__always_inline__, __unused__, HPVM_DC_FOLDED))

/* Checks what only the optimizer can work out, by the function whose body follows. GCC optimizes
   that function at every level. If the compiler does not find the answer, `when` may have the
   program find it as it is loaded. */
#define HPVM_DC_PROVE(number, when, message)                                               \
  static __attribute__((HPVM_DC_KEPT, __unused__, __error__(HPVM_DC_STALE(message)))) void \
  hpvm_dc_stale_##number(void) {                                                           \
    hpvm_dc_abort("hetero-dc", HPVM_DC_STALE(message));                                    \
  }                                                                                        \
  HPVM_DC_FOLDED_INLINE int hpvm_dc_holds_##number(void);                                  \
  static __attribute__((when, HPVM_DC_FOLDED)) void hpvm_dc_prove_##number(void) {         \
    int hpvm_holds = hpvm_dc_holds_##number();                                             \
    if (__builtin_constant_p(hpvm_holds) && !hpvm_holds) {                                 \
      hpvm_dc_stale_##number();                                                            \
    } else if (!hpvm_holds) {                                                              \
      hpvm_dc_abort("hetero-dc", HPVM_DC_STALE(message));                                  \
    }                                                                                      \
  }                                                                                        \
  HPVM_DC_FOLDED_INLINE int hpvm_dc_holds_##number(void)
#define HPVM_DC_OR_AT_LOAD __constructor__(101)
#define HPVM_DC_OR_NEVER __used__

/* The same as a statement, which runs unless it is optimized away. */
#define HPVM_DC_REQUIRE(message, condition) \
  ((condition) ? (void)0 : hpvm_dc_abort("hetero-dc", HPVM_DC_STALE(message)))

/* These do for checks in a macro what #ifdef does for the others. */
#ifdef HPVM_DC_ASKS_GCC
#define HPVM_DC_IF_ASKS_GCC(...) __VA_ARGS__
#define HPVM_DC_IF_ASKS_CLANG(...)
#else
#define HPVM_DC_IF_ASKS_GCC(...)
#define HPVM_DC_IF_ASKS_CLANG(...) __VA_ARGS__
#endif
#ifdef HPVM_DC_ASKS_GCC_FOR_MARKS
#define HPVM_DC_IF_ASKS_GCC_FOR_MARKS(...) __VA_ARGS__
#else
#define HPVM_DC_IF_ASKS_GCC_FOR_MARKS(...)
#endif

/* Fills the object with `rest`, and some of its bits with the opposite. */
HPVM_DC_FOLDED_INLINE void* hpvm_dc_paint(unsigned char* bytes, size_t size, unsigned char rest,
                                          size_t first, size_t width) {
  const size_t last = first + width - 1;
  __builtin_memset(bytes, rest, size);
  __builtin_memset(bytes + first / 8, rest ^ 0xff, last / 8 - first / 8 + 1);
  bytes[first / 8] ^= (unsigned char)((1U << first % 8) - 1);
  bytes[last / 8] ^= (unsigned char)(0xfeU << last % 8);
  return bytes;
}

/* Whether a bit-field has its lowest and its highest bit where they were, and none outside them.
   `is_set` says whether it is not zero in an object that lies in `hpvm_bytes`. */
#define HPVM_DC_HAS_BITS(is_set, field, first, width)                                          \
  (is_set(hpvm_dc_paint(hpvm_bytes, sizeof hpvm_bytes, 0, first, 1), field) &&                 \
   is_set(hpvm_dc_paint(hpvm_bytes, sizeof hpvm_bytes, 0, (first) + (width) - 1, 1), field) && \
   !is_set(hpvm_dc_paint(hpvm_bytes, sizeof hpvm_bytes, 0xff, first, width), field))
#define HPVM_DC_READ(bytes, field) ((unsigned long)((hpvm_type*)(bytes))->field != 0)

#ifdef HPVM_DC_ASKS_GCC

/* The arithmetic is that of the bit-field, which is not read. */
#define HPVM_DC_ENDS_AT(type, field, most)                  \
  (!__builtin_add_overflow_p(most, 0, ((type*)0)->field) && \
   __builtin_add_overflow_p(most, 1, ((type*)0)->field))

#define HPVM_DC_IS_MARKED(type, field, ...) \
  __builtin_has_attribute(((type*)0)->field, __patchable_function_entry__ __VA_ARGS__)

/* Declares an object in which every bit is set that is not padding. */
#ifdef __cplusplus
#define HPVM_DC_ROOM(type) ::hpvm::detail::Unconstructed<type>
#else
#define HPVM_DC_ROOM(type) type
#endif
#define HPVM_DC_DATA_BITS(type)                                    \
  HPVM_DC_ROOM(type) hpvm_object;                                  \
  __builtin_memset((void*)&hpvm_object, 0xff, sizeof hpvm_object); \
  __builtin_clear_padding(&hpvm_object)

/* Older versions clear the wrong bytes after an array that they have cleared in a loop. */
#if __GNUC__ * 100 + __GNUC_MINOR__ >= 1402
#define HPVM_DC_AFTER_LOOP(condition) (condition)
#else
#define HPVM_DC_AFTER_LOOP(condition) (1 | (condition))
#endif

HPVM_DC_FOLDED_INLINE int hpvm_dc_byte(const void* object, size_t offset) {
  return ((const unsigned char*)object)[offset];
}

#else

/* __builtin_dump_struct makes a call for each base and field, private ones too, and these
   declarations refuse a call by its arguments. Those of the type's own have an indent of two. */
#define HPVM_DC_REFUSE_UNLESS(message, condition)                                    \
  __attribute__((__overloadable__,                                                   \
                 __diagnose_if__(__builtin_strlen(hpvm_indent) == 2 && !(condition), \
                                 HPVM_DC_STALE(message), "error")))
#define HPVM_DC_DUMP_START const char *hpvm_format, const char *hpvm_indent
#define HPVM_DC_EACH_BASE(number, message, condition)                   \
  void hpvm_dc_part_##number(HPVM_DC_DUMP_START, const char* hpvm_name) \
      HPVM_DC_REFUSE_UNLESS(message, condition)
#define HPVM_DC_EACH_FIELD(number, message, condition)                                         \
  void hpvm_dc_part_##number(HPVM_DC_DUMP_START, const char* hpvm_type, const char* hpvm_name, \
                             ...) HPVM_DC_REFUSE_UNLESS(message, condition)
#define HPVM_DC_EACH_BIT_FIELD(number, message, condition)                                     \
  void hpvm_dc_part_##number(HPVM_DC_DUMP_START, const char* hpvm_type, const char* hpvm_name, \
                             size_t hpvm_width, ...) HPVM_DC_REFUSE_UNLESS(message, condition) \
      __attribute__((__enable_if__(__builtin_strchr(hpvm_format, ':') != 0, "")))
#define HPVM_DC_VISIT(number, type)                                                           \
  void hpvm_dc_part_##number(const char* hpvm_format, ...) __attribute__((__overloadable__)); \
  typedef __typeof__(__builtin_dump_struct(                                                   \
      (type*)0, hpvm_dc_part_##number)) hpvm_dc_visit_##number __attribute__((__unused__))
#define HPVM_DC_ORDER(name) __builtin_strcmp(hpvm_name, name)

/* In C, a field's annotations are printed with its type, each between \v and \f. */
#ifdef HPVM_DC_TAGS_TYPES
#define HPVM_DC_NO_NOTE(after) (__builtin_strchr(after, '\v') == 0)
#define HPVM_DC_NOTE_IS(after, text) \
  (!HPVM_DC_NO_NOTE(after) &&        \
   __builtin_strncmp(HPVM_DC_NEXT_NOTE(after), text, sizeof(text) - 1) == 0)
#define HPVM_DC_NEXT_NOTE(after) (__builtin_strchr(after, '\v') + 1)
#else
#define HPVM_DC_NO_NOTE(after) 1
#define HPVM_DC_NOTE_IS(after, text) 1
#endif

#endif

#ifdef __cplusplus
#include "changes.hpp"
#endif

#endif
#endif
