// What the C and C++ libraries leave to their binaries, for devices. `hetero-dc kernel` compiles
// this by itself, and links the parts that a kernel reaches. Each function takes its symbol from a
// label.
#ifndef HPVM_DCLIB_DETAIL_DEVICE_LIBRARY_HPP
#define HPVM_DCLIB_DETAIL_DEVICE_LIBRARY_HPP

#include "platform.h"

#if defined(HPVM_DC_ON_DEVICE) && !defined(__CUDACC__)

#define HPVM_DC_DEFINE(Result, symbol, ...)              \
  Result hpvm_dc_##symbol(__VA_ARGS__) __asm__(#symbol); \
  Result hpvm_dc_##symbol(__VA_ARGS__)

// Whatever this file declares counts as a function that the device has.
unsigned long hpvm_dc_built_in(hpvm_dc_counter counter) {
  hpvm_dc_set_bits(counter, 0);
  hpvm_dc_fence();
  return hpvm_dc_add(counter, 0) + hpvm_dc_id(0) + hpvm_dc_size(0);
}

// ---- Mathematics, from OpenCL's built-in functions or CUDA's libdevice ----

#ifdef __SPIR__
#define HPVM_DC_NATIVE(symbol, length, name, types) "_Z" #length #name types
#else
#define HPVM_DC_NATIVE(symbol, length, name, types) "__nv_" #symbol
#endif

#define HPVM_DC_MATH(Result, symbol, native, parameters, arguments)                 \
  __attribute__((const)) Result hpvm_dc_native_##symbol parameters __asm__(native); \
  Result hpvm_dc_##symbol parameters __asm__(#symbol);                              \
  Result hpvm_dc_##symbol parameters { return hpvm_dc_native_##symbol arguments; }
#define HPVM_DC_UNARY(length, name)                                                    \
  HPVM_DC_MATH(double, name, HPVM_DC_NATIVE(name, length, name, "d"), (double x), (x)) \
  HPVM_DC_MATH(float, name##f, HPVM_DC_NATIVE(name##f, length, name, "f"), (float x), (x))
#define HPVM_DC_BINARY(length, name)                                                            \
  HPVM_DC_MATH(double, name, HPVM_DC_NATIVE(name, length, name, "dd"), (double x, double y),    \
               (x, y))                                                                          \
  HPVM_DC_MATH(float, name##f, HPVM_DC_NATIVE(name##f, length, name, "ff"), (float x, float y), \
               (x, y))

HPVM_DC_UNARY(3, sin)
HPVM_DC_UNARY(3, cos)
HPVM_DC_UNARY(3, tan)
HPVM_DC_UNARY(4, asin)
HPVM_DC_UNARY(4, acos)
HPVM_DC_UNARY(4, atan)
HPVM_DC_UNARY(4, sinh)
HPVM_DC_UNARY(4, cosh)
HPVM_DC_UNARY(4, tanh)
HPVM_DC_UNARY(5, asinh)
HPVM_DC_UNARY(5, acosh)
HPVM_DC_UNARY(5, atanh)
HPVM_DC_UNARY(3, exp)
HPVM_DC_UNARY(4, exp2)
HPVM_DC_UNARY(5, expm1)
HPVM_DC_UNARY(3, log)
HPVM_DC_UNARY(4, log2)
HPVM_DC_UNARY(5, log10)
HPVM_DC_UNARY(5, log1p)
HPVM_DC_UNARY(4, logb)
HPVM_DC_UNARY(4, cbrt)
HPVM_DC_UNARY(3, erf)
HPVM_DC_UNARY(4, erfc)
HPVM_DC_UNARY(6, tgamma)
HPVM_DC_UNARY(6, lgamma)
HPVM_DC_BINARY(3, pow)
HPVM_DC_BINARY(5, atan2)
HPVM_DC_BINARY(5, hypot)
HPVM_DC_BINARY(4, fmod)
HPVM_DC_BINARY(4, fdim)
HPVM_DC_BINARY(9, remainder)
HPVM_DC_BINARY(9, nextafter)
HPVM_DC_MATH(double, fma, HPVM_DC_NATIVE(fma, 3, fma, "ddd"), (double x, double y, double z),
             (x, y, z))
HPVM_DC_MATH(float, fmaf, HPVM_DC_NATIVE(fmaf, 3, fma, "fff"), (float x, float y, float z),
             (x, y, z))
HPVM_DC_MATH(double, ldexp, HPVM_DC_NATIVE(ldexp, 5, ldexp, "di"), (double x, int n), (x, n))
HPVM_DC_MATH(float, ldexpf, HPVM_DC_NATIVE(ldexpf, 5, ldexp, "fi"), (float x, int n), (x, n))

#ifdef __SPIR__
HPVM_DC_UNARY(4, sqrt)
#else
// libdevice's would be approximate.
HPVM_DC_DEFINE(double, sqrt, double x) { return __nvvm_sqrt_rn_d(x); }
HPVM_DC_DEFINE(float, sqrtf, float x) { return __nvvm_sqrt_rn_f(x); }
#endif

HPVM_DC_DEFINE(long, lround, double x) { return static_cast<long>(__builtin_round(x)); }
HPVM_DC_DEFINE(long, lroundf, float x) { return static_cast<long>(__builtin_roundf(x)); }
HPVM_DC_DEFINE(long, llround, double x) { return hpvm_dc_lround(x); }
HPVM_DC_DEFINE(long, llroundf, float x) { return hpvm_dc_lroundf(x); }
HPVM_DC_DEFINE(long, lrint, double x) { return static_cast<long>(__builtin_rint(x)); }
HPVM_DC_DEFINE(long, lrintf, float x) { return static_cast<long>(__builtin_rintf(x)); }
HPVM_DC_DEFINE(int, abs, int x) { return x < 0 ? -x : x; }
HPVM_DC_DEFINE(long, labs, long x) { return x < 0 ? -x : x; }
HPVM_DC_DEFINE(long, llabs, long x) { return hpvm_dc_labs(x); }

// A device's long double is a double. libstdc++'s random numbers take its logarithm.
HPVM_DC_DEFINE(double, logl, double x) { return hpvm_dc_log(x); }

#define HPVM_DC_PARTS(Real, f)                                                            \
  HPVM_DC_DEFINE(Real, scalbn##f, Real x, int n) { return hpvm_dc_ldexp##f(x, n); }       \
  HPVM_DC_DEFINE(Real, frexp##f, Real x, int* n) {                                        \
    *n = x == 0 || !__builtin_isfinite(x) ? 0 : static_cast<int>(hpvm_dc_logb##f(x)) + 1; \
    return hpvm_dc_ldexp##f(x, -*n);                                                      \
  }                                                                                       \
  HPVM_DC_DEFINE(Real, modf##f, Real x, Real* whole) {                                    \
    *whole = __builtin_trunc##f(x);                                                       \
    return __builtin_copysign##f(__builtin_isinf(x) ? 0 : x - *whole, x);                 \
  }
HPVM_DC_PARTS(float, f)
HPVM_DC_PARTS(double, )

#define HPVM_DC_COMPLEX(Real, f, multiply, divide)                              \
  HPVM_DC_DEFINE(_Complex Real, multiply, Real a, Real b, Real c, Real d) {     \
    return __builtin_complex(a * c - b * d, a * d + b * c);                     \
  }                                                                             \
  HPVM_DC_DEFINE(_Complex Real, divide, Real a, Real b, Real c, Real d) {       \
    if (c == 0 && d == 0) {                                                     \
      return __builtin_complex(a / c, b / c);                                   \
    }                                                                           \
    /* Dividing by the larger part keeps the squares in range. */               \
    if (__builtin_fabs##f(c) < __builtin_fabs##f(d)) {                          \
      const Real ratio = c / d, norm = c * ratio + d;                           \
      return __builtin_complex((a * ratio + b) / norm, (b * ratio - a) / norm); \
    }                                                                           \
    const Real ratio = d / c, norm = d * ratio + c;                             \
    return __builtin_complex((b * ratio + a) / norm, (b - a * ratio) / norm);   \
  }
HPVM_DC_COMPLEX(float, f, __mulsc3, __divsc3)
HPVM_DC_COMPLEX(double, , __muldc3, __divdc3)

// ---- Atomics, which clang leaves to a library on SPIR ----

#ifdef __SPIR__
#define HPVM_DC_FETCH(Word, bytes, name)                                         \
  HPVM_DC_DEFINE(Word, __atomic_fetch_##name##_##bytes, void* at, Word n, int) { \
    return __sync_fetch_and_##name(static_cast<Word*>(at), n);                   \
  }
#define HPVM_DC_ATOMICS(Word, bytes)                                                              \
  HPVM_DC_FETCH(Word, bytes, add)                                                                 \
  HPVM_DC_FETCH(Word, bytes, sub)                                                                 \
  HPVM_DC_FETCH(Word, bytes, and)                                                                 \
  HPVM_DC_FETCH(Word, bytes, or)                                                                  \
  HPVM_DC_FETCH(Word, bytes, xor)                                                                 \
  HPVM_DC_DEFINE(Word, __atomic_load_##bytes, void* at, int) {                                    \
    return __sync_val_compare_and_swap(static_cast<Word*>(at), 0, 0);                             \
  }                                                                                               \
  HPVM_DC_DEFINE(Word, __atomic_exchange_##bytes, void* at, Word n, int) {                        \
    return __sync_swap(static_cast<Word*>(at), n);                                                \
  }                                                                                               \
  HPVM_DC_DEFINE(void, __atomic_store_##bytes, void* at, Word n, int) {                           \
    __sync_swap(static_cast<Word*>(at), n);                                                       \
  }                                                                                               \
  HPVM_DC_DEFINE(bool, __atomic_compare_exchange_##bytes, void* at, void* seen, Word n, int,      \
                 int) {                                                                           \
    const Word expected = *static_cast<Word*>(seen);                                              \
    *static_cast<Word*>(seen) = __sync_val_compare_and_swap(static_cast<Word*>(at), expected, n); \
    return *static_cast<Word*>(seen) == expected;                                                 \
  }
HPVM_DC_ATOMICS(unsigned, 4)
HPVM_DC_ATOMICS(unsigned long, 8)
#endif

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
