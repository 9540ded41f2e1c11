// What `hetero-dc kernel` puts before a source, so that more of libstdc++ runs on a device.
#ifndef HPVM_DCLIB_DETAIL_DEVICE_PRELUDE_HPP
#define HPVM_DCLIB_DETAIL_DEVICE_PRELUDE_HPP

#if defined(HPVM_DC_BUILDS_KERNELS) && __has_include(<bits/c++config.h>)
#include <bits/c++config.h>

// Since version 2.41, glibc takes it that any clang has __float128, which no device has.
#if __has_include(<bits/floatn.h>)
#pragma push_macro("__glibc_clang_prereq")
#undef __glibc_clang_prereq
#define __glibc_clang_prereq(major, minor) 0  // NOLINT(bugprone-reserved-identifier)
#include <bits/floatn.h>
#pragma pop_macro("__glibc_clang_prereq")
#endif

// Otherwise most of std::string, and the functions of std::complex, are left to shared libraries.
#undef _GLIBCXX_EXTERN_TEMPLATE
#define _GLIBCXX_EXTERN_TEMPLATE -1
#undef _GLIBCXX_USE_C99_COMPLEX
#define _GLIBCXX_USE_C99_COMPLEX 0
#undef _GLIBCXX_USE_C99_COMPLEX_TR1

// The loop of std::sort is recursive. This overload of it is the better match, and gives the same
// order with a stack of its own.
namespace std {
template <class Iterator, class Less>
_GLIBCXX20_CONSTEXPR void __introsort_loop(Iterator first, Iterator last, long depth, Less less);
}

#include <algorithm>

template <class Iterator, class Less>
_GLIBCXX20_CONSTEXPR void std::__introsort_loop(Iterator first, Iterator last, long depth,
                                                Less less) {
  struct Part {
    unsigned long begin, end;
    long depth;
  };
  // The smaller side goes first, so each waiting part halves what is left.
  Part waiting[40];
  int count = 0;
  waiting[count++] = {0, static_cast<unsigned long>(last - first), depth};
  while (count > 0) {
    const Part part = waiting[--count];
    const Iterator begin = first + part.begin, end = first + part.end;
    if (end - begin <= int(std::_S_threshold)) {
      continue;
    }
    if (part.depth == 0) {
      std::__partial_sort(begin, end, end, less);
      continue;
    }
    const auto cut =
        static_cast<unsigned long>(std::__unguarded_partition_pivot(begin, end, less) - first);
    const Part left = {part.begin, cut, part.depth - 1}, right = {cut, part.end, part.depth - 1};
    const bool is_left_smaller = cut - part.begin < part.end - cut;
    waiting[count++] = is_left_smaller ? right : left;
    waiting[count++] = is_left_smaller ? left : right;
  }
}

#endif
#endif
