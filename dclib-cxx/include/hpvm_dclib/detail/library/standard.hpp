// What the C and C++ libraries leave to their binaries, apart from mathematics and printing.
#ifndef HPVM_DCLIB_DETAIL_LIBRARY_STANDARD_HPP
#define HPVM_DCLIB_DETAIL_LIBRARY_STANDARD_HPP

#include "define.hpp"

#ifdef HPVM_DC_BUILDS_KERNELS

// ---- Threads ----

// A shared_ptr asks this before it counts its owners.
extern const char hpvm_dc_is_single_threaded __asm__("__libc_single_threaded");
const char hpvm_dc_is_single_threaded = 0;

// To OpenMP, each thread of a kernel is a team of its own.
HPVM_DC_DEFINE(int, omp_get_thread_num, void) { return 0; }
HPVM_DC_DEFINE(int, omp_get_num_threads, void) { return 1; }
HPVM_DC_DEFINE(int, omp_get_max_threads, void) { return 1; }
HPVM_DC_DEFINE(int, omp_in_parallel, void) { return 0; }
HPVM_DC_DEFINE(void, __kmpc_flush, void*) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

// ---- Text ----

HPVM_DC_DEFINE(int, memcmp, const unsigned char* a, const unsigned char* b, unsigned long size) {
  for (unsigned long i = 0; i < size; ++i) {
    if (a[i] != b[i]) {
      return a[i] - b[i];
    }
  }
  return 0;
}

HPVM_DC_DEFINE(int, bcmp, const unsigned char* a, const unsigned char* b, unsigned long size) {
  return hpvm_dc_memcmp(a, b, size);
}

HPVM_DC_DEFINE(const void*, memchr, const unsigned char* bytes, int wanted, unsigned long size) {
  for (unsigned long i = 0; i < size; ++i) {
    if (bytes[i] == static_cast<unsigned char>(wanted)) {
      return bytes + i;
    }
  }
  return nullptr;
}

HPVM_DC_DEFINE(unsigned long, strlen, const char* text) {
  unsigned long length = 0;
  while (text[length] != 0) {
    ++length;
  }
  return length;
}

HPVM_DC_DEFINE(int, strncmp, const unsigned char* a, const unsigned char* b, unsigned long limit) {
  unsigned long i = 0;
  while (i < limit && a[i] == b[i] && a[i] != 0) {
    ++i;
  }
  return i == limit ? 0 : a[i] - b[i];
}

HPVM_DC_DEFINE(int, strcmp, const unsigned char* a, const unsigned char* b) {
  return hpvm_dc_strncmp(a, b, ~0UL);
}

// ---- libstdc++'s containers ----

// std::hash of text and of floating-point numbers: 64-bit MurmurHash2.
HPVM_DC_DEFINE(unsigned long, _ZSt11_Hash_bytesPKvmm, const unsigned char* bytes,
               unsigned long size, unsigned long seed) {
  const unsigned long factor = 0xc6a4a7935bd1e995UL;
  const auto stir = [](unsigned long value) { return value ^ (value >> 47); };
  unsigned long hash = seed ^ (size * factor);
  for (unsigned long at = 0; at < size; at += 8) {
    unsigned long word = 0;
    for (unsigned long i = 0; i < 8 && at + i < size; ++i) {
      word |= static_cast<unsigned long>(bytes[at + i]) << (8 * i);
    }
    hash = (hash ^ (size - at >= 8 ? stir(word * factor) * factor : word)) * factor;
  }
  return stir(stir(hash) * factor);
}

// The end of a tree is a red node whose parent is the root, and whose children are the first and
// last.
struct __attribute__((may_alias)) hpvm_dc_tree_node {
  int is_black;
  hpvm_dc_tree_node* parent;
  hpvm_dc_tree_node* child[2];

  bool is_end() const { return is_black == 0 && parent->parent == this; }

  // The neighbour on that side, in the order of the keys.
  hpvm_dc_tree_node* step(int side) {
    hpvm_dc_tree_node* node = this;
    if (is_end()) {
      return child[1];
    }
    if (child[side] != nullptr) {
      for (node = child[side]; node->child[1 - side] != nullptr;) {
        node = node->child[1 - side];
      }
      return node;
    }
    while (!node->parent->is_end() && node == node->parent->child[side]) {
      node = node->parent;
    }
    return node->parent;
  }
};

HPVM_DC_DEFINE(void*, _ZSt18_Rb_tree_incrementPSt18_Rb_tree_node_base, hpvm_dc_tree_node* node) {
  return node->step(1);
}
HPVM_DC_DEFINE(void*, _ZSt18_Rb_tree_incrementPKSt18_Rb_tree_node_base, hpvm_dc_tree_node* node) {
  return node->step(1);
}
HPVM_DC_DEFINE(void*, _ZSt18_Rb_tree_decrementPSt18_Rb_tree_node_base, hpvm_dc_tree_node* node) {
  return node->step(0);
}
HPVM_DC_DEFINE(void*, _ZSt18_Rb_tree_decrementPKSt18_Rb_tree_node_base, hpvm_dc_tree_node* node) {
  return node->step(0);
}

struct __attribute__((may_alias)) hpvm_dc_list_node {
  hpvm_dc_list_node* next;
  hpvm_dc_list_node* previous;

  void precede(hpvm_dc_list_node* other) {
    next = other;
    other->previous = this;
  }
};

// What splice uses: moves the nodes from `first` up to `end` before `place`.
HPVM_DC_DEFINE(void, _ZNSt8__detail15_List_node_base11_M_transferEPS0_S1_, hpvm_dc_list_node* place,
               hpvm_dc_list_node* first, hpvm_dc_list_node* end) {
  if (place != end && first != end) {
    hpvm_dc_list_node* last = end->previous;
    first->previous->precede(end);
    place->previous->precede(first);
    last->precede(place);
  }
}

#endif
#endif
