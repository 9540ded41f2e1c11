// Eigen 3.4 allocates a sparse matrix's values with new[] and frees them with delete[], which no
// macro can reach. So its class is included under another name, with our array type, and a derived
// class frees the arrays before its destructor can. Eigen 5 allocates them as it does a dense
// matrix.
#ifndef HPVM_EIGEN_COMPRESSED_STORAGE_HPP
#define HPVM_EIGEN_COMPRESSED_STORAGE_HPP

#include <Eigen/Core>
#include <hpvm_dclib/allocator.hpp>
#include <memory>

#if !EIGEN_VERSION_AT_LEAST(3, 4, 90)

namespace Eigen::internal {

template <class T>
void hpvm_release_array(T*& first) {
  hpvm_delete_arr(first);
  first = nullptr;
}

template <class T>
class HpvmScopedArray {
 public:
  explicit HpvmScopedArray(Index count)
      : first_(static_cast<T*>(aligned_malloc(checked_size(count)))) {
    std::uninitialized_default_construct_n(first_, count);
  }
  HpvmScopedArray(const HpvmScopedArray&) = delete;
  HpvmScopedArray& operator=(const HpvmScopedArray&) = delete;
  ~HpvmScopedArray() { hpvm_release_array(first_); }

  T*& ptr() { return first_; }

 private:
  static std::size_t checked_size(Index count) {
    check_size_for_overflow<T>(static_cast<std::size_t>(count));
    return static_cast<std::size_t>(count) * sizeof(T);
  }

  T* first_;
};

}  // namespace Eigen::internal

#define scoped_array HpvmScopedArray
#define CompressedStorage HpvmCompressedStorageBase
#include <Eigen/src/SparseCore/CompressedStorage.h>
#undef CompressedStorage
#undef scoped_array

namespace Eigen::internal {

template <class Value, class Position>
class CompressedStorage : public HpvmCompressedStorageBase<Value, Position> {
 public:
  using HpvmCompressedStorageBase<Value, Position>::HpvmCompressedStorageBase;
  CompressedStorage() = default;
  CompressedStorage(const CompressedStorage&) = default;
  CompressedStorage& operator=(const CompressedStorage&) = default;
  ~CompressedStorage() {
    hpvm_release_array(this->m_values);
    hpvm_release_array(this->m_indices);
  }
};

}  // namespace Eigen::internal

#endif
#endif
