// For the stored forms of the standard library's types. hetero-dc applies this without an include.
#ifndef HPVM_DCLIB_ADAPTERS_STANDARD_HPP
#define HPVM_DCLIB_ADAPTERS_STANDARD_HPP

#include "../annotations.h"

// clang-format off
HPVM_MODEL(hpvm::detail::AnyValue { held HPVM_STORAGE; });
// clang-format on

#endif
