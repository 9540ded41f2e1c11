// Where a call that needs a type's description meets the code that hetero-dc appends.
#ifndef HPVM_DCLIB_DETAIL_ROOT_HPP
#define HPVM_DCLIB_DETAIL_ROOT_HPP

#include <type_traits>

#include "abi.h"

namespace hpvm::detail {

// hetero-dc reads these from preprocessed input, which lets it run with no flags.
#ifdef __clang__
inline constexpr long hetero_dc_clang_standard = __cplusplus;
#else
inline constexpr long hetero_dc_gcc_standard = __cplusplus;
#endif
#ifdef __CHAR_UNSIGNED__
inline constexpr bool hetero_dc_unsigned_char = true;
#endif
#ifdef __AVX__
inline constexpr bool hetero_dc_avx = true;
#endif
#ifdef __AVX512F__
inline constexpr bool hetero_dc_avx512 = true;
#endif

// A reader needs only a type's layout, so it may lack the hooks that a writer needs.
enum class Role : int { write, read, hook };

// Defined by generated code. The name is the linker's message when there is none.
template <class T, Role R>
const hpvm_dc_root* run_hetero_dc_on_this_file();

// hetero-dc finds the roots by this function's instances. The sizeof makes T complete.
template <class T, Role R>
const hpvm_dc_root* hetero_dc_root() {
  static_cast<void>(sizeof(T));
  return run_hetero_dc_on_this_file<T, R>();
}

template <class T, Role R>
const hpvm_dc_root* root() {
  return hetero_dc_root<std::remove_cv_t<T>, R>();
}

}  // namespace hpvm::detail

#endif
