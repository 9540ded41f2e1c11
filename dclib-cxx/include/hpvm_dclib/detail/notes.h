/* What an annotation expands to. hetero-dc reads its text. The compiler keeps a trace of it, by
   which generated code can tell that it has changed since. */
#ifndef HPVM_DCLIB_DETAIL_NOTES_H
#define HPVM_DCLIB_DETAIL_NOTES_H

#include "platform.h"

#if defined(HPVM_DC_ON_DEVICE) || defined(__NVCC__)
/* Only hetero-dc reads the notes, and in device code clang would turn them into calls. */
#define HPVM_DC_NOTE(text)
#elif defined(__clang__) && defined(__CUDACC__)
/* CUDA's headers have a macro called __annotate__. */
#define HPVM_DC_NOTE(text) __attribute__((annotate("hpvm:" text)))
#elif defined(__clang__)
#define HPVM_DC_NOTE(text) __attribute__((__annotate__("hpvm:" text)))
#else
/* GCC has no such attribute. This one does nothing, in C or C++, and survives preprocessing. */
#define HPVM_DC_NOTE(text) __attribute__((__aligned__(1 + 0 * sizeof "hpvm:" text)))
#endif

/* The same for any declaration. An alignment would move a bit-field, and an enumerator has none. So
   GCC copies the attributes of a type that has none. */
#if defined(__clang__) || defined(HPVM_DC_ON_DEVICE) || defined(__NVCC__)
#define HPVM_DC_ANY_NOTE(text) HPVM_DC_NOTE(text)
#else
#define HPVM_DC_ANY_NOTE(text) __attribute__((__copy__((char**)0 + 0 * sizeof "hpvm:" text)))
#endif

/* The compilers that have what detail/changes.h needs. */
#if defined(HPVM_DC_ON_DEVICE) || defined(__CUDACC__) || defined(__NVCC__) || defined(__EDG__)
#elif defined(__clang__) && __clang_major__ >= 17
#define HPVM_DC_ASKS_CLANG
#elif !defined(__clang__) && __GNUC__ >= 12
#define HPVM_DC_ASKS_GCC
#endif

#if defined(__cplusplus) && (defined(HPVM_DC_ASKS_CLANG) || defined(HPVM_DC_ASKS_GCC))
#include "note_lists.hpp"
#define HPVM_DC_LIST_OUTSIDE(name, subject, ...)                                                 \
  static_assert(sizeof(::hpvm::detail::Listed<::hpvm::detail::NoteList::outside,                 \
                                              ::hpvm::detail::hash_notes(subject, #__VA_ARGS__), \
                                              struct name>) != 0);
#else
#define HPVM_DC_LIST_OUTSIDE(name, subject, ...)
#endif

#if defined(__cplusplus) && defined(HPVM_DC_ASKS_CLANG)
#define HPVM_DC_LIST_AT(list, text, column)                          \
  sizeof(::hpvm::detail::Listed<                                     \
         ::hpvm::detail::NoteList::list, ::hpvm::detail::hash(text), \
         ::hpvm::detail::Place<::hpvm::detail::hash(__FILE__), __LINE__, (column)>>)
/* An alignment of 1 would move a bit-field, so the operands are those of another annotation. */
#define HPVM_DC_LIST(text)                                                              \
  __attribute__((__annotate__("", HPVM_DC_LIST_AT(by_column, text, __builtin_COLUMN()), \
                              HPVM_DC_LIST_AT(by_line, text, 0))))
#else
#define HPVM_DC_LIST(text)
#endif

/* Output that may grow stale defines HPVM_DC_NUMBER_OF before it includes the source. That gives
   each text which hetero-dc saw a number. None of these attributes changes a field. */
#if defined(HPVM_DC_NUMBER_OF) && defined(HPVM_DC_ASKS_GCC)
#define HPVM_DC_ASKS_GCC_FOR_MARKS
#define HPVM_DC_MARK(kind, text)                     \
  __attribute__((__patchable_function_entry__(kind), \
                 __patchable_function_entry__(HPVM_DC_NUMBER_OF(text))))
#elif defined(HPVM_DC_NUMBER_OF) && defined(HPVM_DC_ASKS_CLANG) && defined(__cplusplus)
#pragma clang diagnostic ignored "-Wused-but-marked-unused"
#define HPVM_DC_MARK(kind, text) __attribute__((__unused__))
#elif defined(HPVM_DC_NUMBER_OF) && defined(HPVM_DC_ASKS_CLANG)
#define HPVM_DC_TAGS_TYPES
#define HPVM_DC_MARK(kind, text) __attribute__((__btf_type_tag__("\v" text "\f")))
#else
#define HPVM_DC_MARK(kind, text)
#endif

/* The kinds are numbered as in hetero-dc's emit/changes/annotations.rs. */
#define HPVM_DC_FIELD_NOTE(kind, text) \
  HPVM_DC_NOTE(text) HPVM_DC_LIST(text) HPVM_DC_MARK(kind, text)

#endif
