/* hetero-dc reads these from preprocessed input, which lets it run with no flags. */
#ifndef HPVM_DCLIB_DETAIL_MARKS_H
#define HPVM_DCLIB_DETAIL_MARKS_H

enum {
#ifdef __clang__
  hetero_dc_saw_clang,
#endif
#ifdef __CHAR_UNSIGNED__
  hetero_dc_saw_unsigned_char,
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
#ifdef __cplusplus
  hetero_dc_saw_cxx = __cplusplus
#else
  hetero_dc_saw_c = __STDC_VERSION__
#endif
};

#endif
