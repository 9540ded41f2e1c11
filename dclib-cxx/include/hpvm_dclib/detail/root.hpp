// Where a call that needs a type's description meets the code that hetero-dc appends.
#ifndef HPVM_DCLIB_DETAIL_ROOT_HPP
#define HPVM_DCLIB_DETAIL_ROOT_HPP

#include <type_traits>

#include "abi.h"
#include "marks.h"

namespace hpvm::detail {

// A reader needs only a type's layout, so it may lack the hooks that a writer needs.
enum class Role : int { write, read, hook, restore };

// Defined by generated code. The name is the linker's message when there is none. An editor
// never sees that code, and must not warn.
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wundefined-internal"
#pragma clang diagnostic ignored "-Wundefined-internal-type"
#pragma clang diagnostic ignored "-Wundefined-func-template"
#endif
template <class T, Role R>
const hpvm_dc_root* run_hetero_dc_on_this_file();

// hetero-dc finds the roots by this function's instances. The sizeof makes T complete.
template <class T, Role R>
const hpvm_dc_root* hetero_dc_root() {
  static_cast<void>(sizeof(T));
  return run_hetero_dc_on_this_file<T, R>();
}
#ifdef __clang__
#pragma clang diagnostic pop
#endif

template <class T, Role R>
const hpvm_dc_root* root() {
  return hetero_dc_root<std::remove_cv_t<T>, R>();
}

}  // namespace hpvm::detail

#endif
