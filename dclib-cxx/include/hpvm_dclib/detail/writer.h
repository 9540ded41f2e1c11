/* The fast paths of a snapshot. Generated code calls them with entries of its constant type table,
   so the compiler folds sizes and function pointers away. In a buffer being written, a pointer
   holds its target's offset. */
#ifndef HPVM_DCLIB_DETAIL_WRITER_H
#define HPVM_DCLIB_DETAIL_WRITER_H

#include "abi.h"
#include "layouts.h"

#ifdef __cplusplus
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
#endif

#define HPVM_DC_INLINE static inline __attribute__((always_inline, unused))
#define HPVM_DC_RARELY(condition) __builtin_expect(!!(condition), 0)

HPVM_DC_INLINE uint64_t hpvm_dc_load(const char* from) {
  uint64_t value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

HPVM_DC_INLINE const char* hpvm_dc_load_pointer(const char* from) {
  const char* value;
  __builtin_memcpy((void*)&value, from, sizeof value);
  return value;
}

/* A little-endian integer of `size` bytes. */
HPVM_DC_INLINE int64_t hpvm_dc_load_integer(const char* from, unsigned size, int is_signed) {
  uint64_t bits = 0;
  const unsigned spare = 64 - (8 * size);
  __builtin_memcpy(&bits, from, size);
  return is_signed ? (int64_t)(bits << spare) >> spare : (int64_t)bits;
}

HPVM_DC_INLINE void hpvm_dc_store_integer(char* to, unsigned size, int64_t value) {
  __builtin_memcpy(to, &value, size);
}

HPVM_DC_INLINE void hpvm_dc_store(hpvm_dc_writer* w, uint64_t at, uint64_t value) {
  __builtin_memcpy(w->data + at, &value, sizeof value);
}

/* Copies the bits of one byte that `mask` selects. */
HPVM_DC_INLINE void hpvm_dc_copy_bits(char* to, const char* from, int mask) {
  *to = (char)((*to & ~mask) | (*from & mask));
}

/* Short copies are a few overlapping moves: no call, few branches, and no byte read past the end.
 */
HPVM_DC_INLINE void hpvm_dc_copy_bytes(char* to, const char* from, uint64_t size) {
  if (size - 16 <= 48) {
    const uint64_t last = size - 16;
    const uint64_t second = last < 16 ? last : 16;
    const uint64_t third = last < 32 ? last : 32;
    __builtin_memcpy(to, from, 16);
    __builtin_memcpy(to + second, from + second, 16);
    __builtin_memcpy(to + third, from + third, 16);
    __builtin_memcpy(to + last, from + last, 16);
  } else if (size - 4 < 12) {
    const uint64_t last = size - 4;
    const uint64_t second = last < 4 ? last : 4;
    const uint64_t third = last < 8 ? last : 8;
    __builtin_memcpy(to, from, 4);
    __builtin_memcpy(to + second, from + second, 4);
    __builtin_memcpy(to + third, from + third, 4);
    __builtin_memcpy(to + last, from + last, 4);
  } else {
    __builtin_memcpy(to, from, size);
  }
}

/* Makes the slot `at` a pointer to the offset `target`. */
HPVM_DC_INLINE void hpvm_dc_point(hpvm_dc_writer* w, uint64_t at, uint64_t target) {
  hpvm_dc_store(w, at, target);
  if (HPVM_DC_RARELY(at % 8)) {
    hpvm_dc_mark_unaligned(w, at);
  } else {
    w->bitmap[at / 512] |= UINT64_C(1) << (at / 8 % 64);
  }
}

/* Room for `count` objects, at least one, rounded up with zeros to 8 bytes. Zero on failure. */
HPVM_DC_INLINE uint64_t hpvm_dc_reserve(hpvm_dc_writer* w, uint64_t count,
                                        const hpvm_dc_type* type) {
  const uint64_t at = w->used;
  uint64_t size;
  if (type->align > 8 ||
      HPVM_DC_RARELY(__builtin_mul_overflow(count, type->size, &size) || size > w->capacity - at)) {
    return hpvm_dc_reserve_slow(w, count, type);
  }
  const uint64_t end = at + ((size + 7) & ~UINT64_C(7));
  w->used = end;
  /* Among scattered reads, the processor does not see these writes coming. */
  __builtin_prefetch(w->data + at + 1024);
  if (type->size % 8) {
    hpvm_dc_store(w, end - 8, 0);
  }
  return at;
}

HPVM_DC_INLINE void hpvm_dc_defer(hpvm_dc_writer* w, uint64_t at, const char* from, uint64_t count,
                                  const hpvm_dc_type* type) {
  const hpvm_dc_task task = {type, at, from, count};
  if (HPVM_DC_RARELY(w->task_count == w->task_capacity)) {
    const hpvm_dc_task spilled = task;
    hpvm_dc_defer_slow(w, &spilled);
  } else {
    w->tasks[w->task_count++] = task;
  }
}

/* Copies `count` objects into room reserved for them, now or from the worklist. */
HPVM_DC_INLINE void hpvm_dc_fill(hpvm_dc_writer* w, uint64_t at, const char* from, uint64_t count,
                                 const hpvm_dc_type* type) {
  const uint64_t size = count * type->size;
  if ((type->flags & HPVM_DC_DEFERRED) || (size > 64 && HPVM_DC_RARELY(size > w->large))) {
    hpvm_dc_defer(w, at, from, count, type);
  } else if (!type->snapshot) {
    hpvm_dc_copy_bytes(w->data + at, from, size);
  } else {
    type->snapshot(w, at, from, count);
  }
}

HPVM_DC_INLINE uint64_t hpvm_dc_is_aliased(const hpvm_dc_writer* w, const hpvm_dc_type* type) {
  return (w->aliased >> (type->fingerprint % 64)) & 1;
}

/* Records where a container's elements went, if a raw pointer might ask. */
HPVM_DC_INLINE void hpvm_dc_note(hpvm_dc_writer* w, uint64_t at, const char* from, uint64_t count,
                                 const hpvm_dc_type* type) {
  if (HPVM_DC_RARELY(hpvm_dc_is_aliased(w, type))) {
    const hpvm_dc_task storage = {type, at, from, count};
    hpvm_dc_claim(w, &storage);
  }
}

HPVM_DC_INLINE void hpvm_dc_pointer(hpvm_dc_writer* w, uint64_t at, const char* from,
                                    const hpvm_dc_type* type) {
  const uint64_t address = hpvm_dc_load(from);
  hpvm_dc_point(w, at, address);
  if (!address) {
    return;
  }
  if (HPVM_DC_RARELY(w->link_count == w->link_capacity)) {
    hpvm_dc_link_slow(w, type, at);
  } else {
    const hpvm_dc_link link = {type, at};
    w->links[w->link_count++] = link;
  }
}

HPVM_DC_INLINE void hpvm_dc_unique(hpvm_dc_writer* w, uint64_t at, const char* from,
                                   const hpvm_dc_type* type) {
  const char* target = hpvm_dc_load_pointer(from);
  if (!target) {
    hpvm_dc_point(w, at, 0);
  } else if (HPVM_DC_RARELY(hpvm_dc_is_aliased(w, type->element))) {
    hpvm_dc_unique_aliased(w, at, target, type->element);
  } else {
    const uint64_t copy = hpvm_dc_reserve(w, 1, type->element);
    hpvm_dc_point(w, at, copy);
    if (copy) {
      /* The worklist prefetches, which a call from here could not. */
      hpvm_dc_defer(w, copy, target, 1, type->element);
    }
  }
}

/* For one whose class this file only declares. */
static inline __attribute__((unused)) void hpvm_dc_unique_elsewhere(hpvm_dc_writer* w, uint64_t at,
                                                                    const char* from,
                                                                    const hpvm_dc_type* type) {
  const hpvm_dc_type* volatile element = type->element;
  if (!hpvm_dc_load(from)) {
    hpvm_dc_point(w, at, 0);
  } else if (!element || (element->flags & HPVM_DC_DYNAMIC)) {
    hpvm_dc_refuse(
        w, type,
        "is a unique_ptr to a class that its file only declares, and that is polymorphic "
        "or is defined in no file that hetero-dc has run on; include the definition there");
  } else {
    hpvm_dc_unique_aliased(w, at, hpvm_dc_load_pointer(from), element);
  }
}

/* format/src/containers describes the vector and the two strings. */
HPVM_DC_INLINE void hpvm_dc_vector(hpvm_dc_writer* w, uint64_t at, const char* from,
                                   const hpvm_dc_type* type) {
  const hpvm_dc_type* element = type->element;
  const char* first = hpvm_dc_load_pointer(from + HPVM_DC_VECTOR_FIRST);
  const uint64_t count =
      (hpvm_dc_load(from + HPVM_DC_VECTOR_END) - hpvm_dc_load(from + HPVM_DC_VECTOR_FIRST)) /
      element->size;
  const uint64_t copy = count ? hpvm_dc_reserve(w, count, element) : 0;
  const uint64_t end = copy + (count * element->size);
  /* Its three slots usually share a word of the bitmap. */
  if (HPVM_DC_RARELY(at % 8 || at / 8 % 64 > 61)) {
    hpvm_dc_point(w, at + HPVM_DC_VECTOR_FIRST, copy);
    hpvm_dc_point(w, at + HPVM_DC_VECTOR_END, end);
    hpvm_dc_point(w, at + HPVM_DC_VECTOR_STORAGE_END, end);
  } else {
    char* const to = w->data + at;
    w->bitmap[at / 512] |= UINT64_C(7) << (at / 8 % 64);
    __builtin_memcpy(to + HPVM_DC_VECTOR_FIRST, &copy, 8);
    __builtin_memcpy(to + HPVM_DC_VECTOR_END, &end, 8);
    __builtin_memcpy(to + HPVM_DC_VECTOR_STORAGE_END, &end, 8);
  }
  hpvm_dc_note(w, copy, first, count, element);
  if (copy) {
    hpvm_dc_fill(w, copy, first, count, element);
  }
}

/* The low `bytes` bytes of `word`; more than 8 is all of it. */
HPVM_DC_INLINE uint64_t hpvm_dc_low_bytes(uint64_t word, uint64_t bytes) {
  return bytes < 8 ? word & ((UINT64_C(1) << (8 * bytes)) - 1) : word;
}

HPVM_DC_INLINE void hpvm_dc_gnu_string(hpvm_dc_writer* w, uint64_t at, const char* from,
                                       const hpvm_dc_type* type) {
  const hpvm_dc_type* element = type->element;
  const char* text = hpvm_dc_load_pointer(from + HPVM_DC_GNU_STRING_TEXT);
  const uint64_t length = hpvm_dc_load(from + HPVM_DC_STRING_LENGTH);
  const uint64_t size = length * element->size;
  /* Two words, for short text or else for the capacity. */
  const uint64_t inside = at + HPVM_DC_GNU_STRING_SHORT_TEXT;
  uint64_t copy = inside;
  hpvm_dc_store(w, at + HPVM_DC_STRING_LENGTH, length);
  if (text == from + HPVM_DC_GNU_STRING_SHORT_TEXT) {
    hpvm_dc_store(w, inside, hpvm_dc_low_bytes(hpvm_dc_load(text), size));
    hpvm_dc_store(w, inside + 8,
                  hpvm_dc_low_bytes(hpvm_dc_load(text + 8), size < 8 ? 0 : size - 8));
  } else {
    hpvm_dc_store(w, inside + 8, 0);
    if (HPVM_DC_RARELY(length <= (HPVM_DC_GNU_STRING_SHORT_BYTES - 1) / element->size)) {
      /* Equal strings give equal bytes, whatever capacity they once needed. */
      hpvm_dc_store(w, inside, 0);
    } else {
      hpvm_dc_store(w, inside, length);
      copy = hpvm_dc_reserve(w, length + 1, element);
      if (!copy) {
        return;
      }
      __builtin_memset(w->data + copy + size, 0, element->size);
    }
    hpvm_dc_copy_bytes(w->data + copy, text, size);
    hpvm_dc_note(w, copy, text, length + 1, element);
  }
  hpvm_dc_point(w, at + HPVM_DC_GNU_STRING_TEXT, copy);
}

HPVM_DC_INLINE void hpvm_dc_llvm_string(hpvm_dc_writer* w, uint64_t at, const char* from,
                                        const hpvm_dc_type* type) {
  const hpvm_dc_type* element = type->element;
  const unsigned first = (unsigned char)from[HPVM_DC_LLVM_STRING_ROOM];
  const unsigned is_long = first & HPVM_DC_LLVM_STRING_IS_LONG;
  const char* text =
      is_long ? hpvm_dc_load_pointer(from + HPVM_DC_LLVM_STRING_TEXT) : from + element->size;
  const uint64_t length = is_long ? hpvm_dc_load(from + HPVM_DC_STRING_LENGTH) : first / 2;
  const uint64_t size = length * element->size;
  uint64_t copy = at + element->size;
  if (length < HPVM_DC_LLVM_STRING_SHORT_BYTES / element->size) {
    __builtin_memset(w->data + at, 0, HPVM_DC_LLVM_STRING_SIZE);
    w->data[at + HPVM_DC_LLVM_STRING_ROOM] = (char)(2 * length);
  } else {
    const uint64_t room = (length + 2) & ~(uint64_t)HPVM_DC_LLVM_STRING_IS_LONG;
    copy = hpvm_dc_reserve(w, room, element);
    if (!copy) {
      return;
    }
    __builtin_memset(w->data + copy + ((room - 2) * element->size), 0, 2 * element->size);
    hpvm_dc_store(w, at + HPVM_DC_LLVM_STRING_ROOM, room | HPVM_DC_LLVM_STRING_IS_LONG);
    hpvm_dc_store(w, at + HPVM_DC_STRING_LENGTH, length);
    hpvm_dc_point(w, at + HPVM_DC_LLVM_STRING_TEXT, copy);
  }
  hpvm_dc_copy_bytes(w->data + copy, text, size);
  if (is_long) {
    hpvm_dc_note(w, copy, text, length + 1, element);
  }
}

/* Whether the control block that `from` points to has an owner. libc++'s count is one less. */
HPVM_DC_INLINE int64_t hpvm_dc_is_alive(const char* from, int is_libcxx) {
  const char* control = hpvm_dc_load_pointer(from);
  return control && hpvm_dc_load_integer(control + HPVM_DC_CONTROL_OWNERS, 4, 1) + is_libcxx > 0;
}

/* An annotation's arithmetic. Where C's would be undefined it gives -1, which no count may be. */
HPVM_DC_INLINE int64_t hpvm_dc_apply(int64_t left, char symbol, int64_t right) {
  const int divides = right != 0 && (left != INT64_MIN || right != -1);
  const int shifts = right >= 0 && right < 64;
  int64_t result = 0;
  switch (symbol) {
    case '+':
      return __builtin_add_overflow(left, right, &result) ? -1 : result;
    case '-':
      return __builtin_sub_overflow(left, right, &result) ? -1 : result;
    case '*':
      return __builtin_mul_overflow(left, right, &result) ? -1 : result;
    case '/':
      return divides ? left / right : -1;
    case '%':
      return divides ? left % right : -1;
    case '<':
      return shifts ? (int64_t)((uint64_t)left << right) : -1;
    default:
      return shifts ? left >> right : -1;
  }
}

#undef HPVM_DC_INLINE
#undef HPVM_DC_RARELY

#ifdef __cplusplus
#pragma GCC diagnostic pop
#endif

#endif
