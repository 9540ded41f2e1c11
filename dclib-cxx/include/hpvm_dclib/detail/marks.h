/* hetero-dc reads these from preprocessed input, which lets it run with no flags. */
#ifndef HPVM_DCLIB_DETAIL_MARKS_H
#define HPVM_DCLIB_DETAIL_MARKS_H

/* `hetero-dc launch` first compiles a file as it is, and learns from this error that it may not. */
#ifdef HETERO_DC_STOP_AT_HEADER
#include <hetero_dc_stops_at_header>
#endif

enum {
#if __SIZEOF_POINTER__ != 8
  hetero_dc_saw_32_bits,
#elif __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
  hetero_dc_saw_big_endian,
#elif defined(__x86_64__)
  hetero_dc_saw_x86_64,
#elif defined(__aarch64__)
  hetero_dc_saw_aarch64,
#elif defined(__riscv)
  hetero_dc_saw_riscv64,
#elif defined(__powerpc64__)
  hetero_dc_saw_powerpc64le,
#endif
#if defined(__x86_64__) && __LDBL_MANT_DIG__ == 113
  hetero_dc_saw_x86_quadruple,
#endif
#ifdef __clang__
  hetero_dc_saw_clang,
#elif __GXX_ABI_VERSION >= 1021
  hetero_dc_saw_gcc_abi_21,
#endif
#ifdef __CHAR_UNSIGNED__
  hetero_dc_saw_unsigned_char,
#else
  hetero_dc_saw_signed_char,
#endif
#ifdef __AVX__
  hetero_dc_saw_avx256,
#endif
#ifdef __AVX512F__
  hetero_dc_saw_avx512,
#endif
#ifdef __STRICT_ANSI__
  hetero_dc_saw_strict,
#endif
#if defined(_GLIBCXX_USE_CXX11_ABI) && _GLIBCXX_USE_CXX11_ABI
  hetero_dc_saw_new_strings,
#elif defined(_GLIBCXX_USE_CXX11_ABI)
  hetero_dc_saw_old_strings,
#endif
#ifdef _GLIBCXX_DEBUG
  hetero_dc_saw_debug_containers,
#endif
#ifdef __cplusplus
  hetero_dc_saw_cxx = __cplusplus
#else
  hetero_dc_saw_c = __STDC_VERSION__
#endif
};

#endif
