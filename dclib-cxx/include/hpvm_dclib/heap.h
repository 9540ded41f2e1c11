/* The tracked heap. A raw pointer to any byte of one of its blocks, or just past the last, is
   followed by a snapshot. Every call is thread-safe. */
#ifndef HPVM_DCLIB_HEAP_H
#define HPVM_DCLIB_HEAP_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These act like their namesakes in the C library, and return null when memory runs out. */
void* hpvm_malloc(size_t size);
void* hpvm_calloc(size_t count, size_t size);
void* hpvm_realloc(void* block, size_t size);
void* hpvm_aligned_alloc(size_t alignment, size_t size);
char* hpvm_strdup(const char* text);

/* Prints the cause and aborts if `block` is already free or did not come from this heap. */
void hpvm_free(void* block);

#ifdef __cplusplus
}
#endif

#endif
