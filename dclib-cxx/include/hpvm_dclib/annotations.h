/* Annotations say what a pointer means. Each follows a field's name:

     float* data HPVM_COUNT(rows * cols);

   They change nothing for the compiler. */
#ifndef HPVM_DCLIB_ANNOTATIONS_H
#define HPVM_DCLIB_ANNOTATIONS_H

#include "detail/platform.h"

#ifdef HPVM_DC_OPENCL_C
/* Only the host needs the notes, and OpenCL C has no variadic macros. */
#define HPVM_COUNT(count)
#define HPVM_STRING
#define HPVM_AS(type)
#define HPVM_WHEN(condition)
#define HPVM_OPAQUE
#define HPVM_SKIP
#define HPVM_OWNS(release)
#define HPVM_BORROWS
#define HPVM_SHARES
#define HPVM_CAPACITY(pointer)
#define HPVM_USE_COUNT
#define HPVM_PLAIN
#define HPVM_BY_NAME
#define HPVM_WAS(name)
#define HPVM_DROPPED(name)
#define HPVM_HISTORY(subject, notes) struct hetero_dc_annotation
#define HPVM_MIGRATES struct hetero_dc_annotation
#define HPVM_ANNOTATE(type, field, notes) struct hetero_dc_annotation
#else

#include <stddef.h>

#include "detail/notes.h"

/* The field points to, or is an array that starts with, this many live elements. */
#define HPVM_COUNT(...) HPVM_DC_FIELD_NOTE(1, "count:" HPVM_DC_TEXT_OF(__VA_ARGS__))
/* It points to a terminated string. */
#define HPVM_STRING HPVM_DC_FIELD_NOTE(2, "string:")
/* It is a void* that points to this type, or bytes in which this type is built. */
#define HPVM_AS(...) HPVM_DC_FIELD_NOTE(3, "as:" HPVM_DC_TEXT_OF(__VA_ARGS__))
/* It is a union's member, or such bytes, and is alive when the condition holds. */
#define HPVM_WHEN(...) HPVM_DC_FIELD_NOTE(4, "when:" HPVM_DC_TEXT_OF(__VA_ARGS__))
/* Its bits are kept, without a report. */
#define HPVM_OPAQUE HPVM_DC_FIELD_NOTE(5, "opaque:")
/* It arrives null, zero or empty. */
#define HPVM_SKIP HPVM_DC_FIELD_NOTE(6, "skip:")
/* Its numbers and bytes are only data, even if they look like addresses. */
#define HPVM_PLAIN HPVM_DC_FIELD_NOTE(13, "plain:")
/* It leads to a global, and arrives leading to the reader's global of the same name. */
#define HPVM_BY_NAME HPVM_DC_FIELD_NOTE(14, "by_name:")

/* These five are for restore. They are no part of the stored type. */

/* Its target is freed by delete, delete[], operator delete, free, hpvm_free, hpvm_delete or
   hpvm_delete_arr; or by the first of two functions, of which the second allocates. */
#define HPVM_OWNS(...) HPVM_DC_FIELD_NOTE(8, "owns:" HPVM_DC_TEXT_OF(__VA_ARGS__))
/* Nothing is freed through it. */
#define HPVM_BORROWS HPVM_DC_FIELD_NOTE(9, "borrows:")
/* It is one of the pointers that its target's HPVM_USE_COUNT counts. */
#define HPVM_SHARES HPVM_DC_FIELD_NOTE(10, "shares:")
/* It says how many elements these fields have room for, or points to the end of that room. */
#define HPVM_CAPACITY(...) HPVM_DC_FIELD_NOTE(11, "capacity:" HPVM_DC_TEXT_OF(__VA_ARGS__))
/* It counts the HPVM_SHARES pointers to its object. */
#define HPVM_USE_COUNT HPVM_DC_FIELD_NOTE(12, "use_count:")

/* These four are for `migrate`. On a class or an enum, the first two follow its keyword. */

/* The field, class, enum or enumerator has had these names. */
#define HPVM_WAS(...) HPVM_DC_ANY_NOTE("was:" #__VA_ARGS__)
/* The class has had these fields or bases, and they live on under no other name. */
#define HPVM_DROPPED(...) HPVM_DC_ANY_NOTE("dropped:" #__VA_ARGS__)
/* Says those of a namespace, or of anything that cannot be edited, at file or namespace scope:

     HPVM_HISTORY(geo, HPVM_WAS(geometry));
     HPVM_HISTORY(geo::Point, HPVM_WAS(Pt) HPVM_DROPPED(w)); */
#define HPVM_HISTORY(subject, ...)                                \
  struct HPVM_DC_JOIN(hetero_dc_history_, __COUNTER__) {          \
    char hpvm_notes HPVM_DC_ANY_NOTE("of:" #subject) __VA_ARGS__; \
  }
/* At file scope: this file's default constructors may be run, as if it had set `migrate` itself. */
#define HPVM_MIGRATES                                    \
  struct HPVM_DC_JOIN(hetero_dc_history_, __COUNTER__) { \
    char hpvm_notes;                                     \
  }

/* Annotates a field of a type that cannot be edited, at file or namespace scope:

     HPVM_ANNOTATE(struct iovec, iov_base, HPVM_AS(char) HPVM_COUNT(iov_len));
     template <class T, int N> HPVM_ANNOTATE((Ring<T, N>), items, HPVM_COUNT(size)); */
#define HPVM_ANNOTATE(type, field, ...)                              \
  HPVM_DC_ANNOTATE(HPVM_DC_JOIN(hetero_dc_annotation_, __COUNTER__), \
                   __typeof__(HPVM_DC_BARE(type)), #type, #field, __VA_ARGS__)

/* Says what the fields of a C++ class or class template mean, at file or namespace scope. Only
   hetero-dc reads the text, so no macro in it is expanded:

     HPVM_MODEL(lib::Array<T> {
       data_ HPVM_COUNT(size_) HPVM_STORAGE;
       capacity_ HPVM_BECOMES(size_);
     }); */
#define HPVM_MODEL(...) HPVM_DC_MODEL(HPVM_DC_JOIN(hetero_dc_model_, __COUNTER__), #__VA_ARGS__)

#define HPVM_DC_MODEL(name, text)                                       \
  struct name {                                                         \
    char model HPVM_DC_NOTE("model:" text);                             \
    HPVM_DC_LIST_OUTSIDE(HPVM_DC_JOIN(name, _listed), text, HPVM_MODEL) \
  }

/* Drops the parentheses around `text`, if there are any. */
#define HPVM_DC_BARE(text) HPVM_DC_UNMARKED(HPVM_DC_MARKED text)
#define HPVM_DC_MARKED(...) HPVM_DC_MARKED __VA_ARGS__
#define HPVM_DC_UNMARKED(...) HPVM_DC_UNMARKED_NOW(__VA_ARGS__)
#define HPVM_DC_UNMARKED_NOW(...) HPVM_DC_NOT_##__VA_ARGS__
#define HPVM_DC_NOT_HPVM_DC_MARKED

#define HPVM_DC_ANNOTATE(name, type, type_text, field_text, ...)                             \
  struct name {                                                                              \
    type* subject HPVM_DC_FIELD_NOTE(7, "field:" field_text) __VA_ARGS__;                    \
    HPVM_DC_LIST_OUTSIDE(HPVM_DC_JOIN(name, _listed), type_text " " field_text, __VA_ARGS__) \
  }

#define HPVM_DC_TEXT_OF(...) #__VA_ARGS__
#define HPVM_DC_JOIN(left, right) HPVM_DC_JOIN_NOW(left, right)
#define HPVM_DC_JOIN_NOW(left, right) left##right

#ifdef __clang__
/* The macros here and in hpvm_dclib.h use __COUNTER__, wherever they are expanded. */
#if __has_warning("-Wc2y-extensions")
#pragma clang diagnostic ignored "-Wc2y-extensions"
#endif
#endif

#endif
#endif
