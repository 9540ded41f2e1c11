// What the Eigen patch puts in place of malloc, realloc and free.
#ifndef HPVM_EIGEN_ALLOCATION_HPP
#define HPVM_EIGEN_ALLOCATION_HPP

// Eigen 5 lets only Eigen/Core include these, which it tells by that file's guard.
#define EIGEN_CORE_MODULE_H
#include <Eigen/src/Core/util/Macros.h>
// Macros.h must come first.
#include <Eigen/src/Core/util/ConfigureVectorization.h>
#undef EIGEN_CORE_MODULE_H

#include <hpvm_dclib/detail/abi.h>

#include <cstddef>

inline void* hpvm_eigen_malloc(std::size_t size) {
  return hpvm_dc_new_numbers(EIGEN_DEFAULT_ALIGN_BYTES, size);
}

// A block keeps its alignment when it is resized.
inline void* hpvm_eigen_realloc(void* block, std::size_t size) {
  return block == nullptr ? hpvm_eigen_malloc(size) : hpvm_realloc(block, size);
}

// Eigen writes std::malloc.
namespace std {
using ::hpvm_eigen_malloc;
using ::hpvm_eigen_realloc;
using ::hpvm_free;
}  // namespace std

#endif
