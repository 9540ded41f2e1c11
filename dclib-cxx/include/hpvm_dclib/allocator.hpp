// Typed allocation on the tracked heap.
#ifndef HPVM_DCLIB_ALLOCATOR_HPP
#define HPVM_DCLIB_ALLOCATOR_HPP

#include <cstddef>
#include <new>
#include <type_traits>
#include <utility>

#include "detail/abi.h"

namespace hpvm::detail {

template <class T>
constexpr const char* signature() {
  return __PRETTY_FUNCTION__;
}

template <class T>
inline constexpr bool is_plain = std::is_arithmetic_v<std::remove_all_extents_t<T>> ||
                                 std::is_enum_v<std::remove_all_extents_t<T>>;

template <class T>
inline hpvm_dc_tag tag = {signature<T>, sizeof(T), alignof(T), is_plain<T>, 0};

// hetero-dc finds the types that a pointer may turn out to lie in by this function's instances.
template <class T>
hpvm_dc_tag* hetero_dc_allocates() {
  return &tag<T>;
}

inline void* require_memory(void* block) {
  if (block == nullptr) {
#ifdef __cpp_exceptions
    throw std::bad_alloc();
#else
    hpvm_dc_abort("the tracked heap", "out of memory");
#endif
  }
  return block;
}

template <class T>
void* address_of(T* object) {
  return const_cast<void*>(static_cast<const volatile void*>(object));
}

// Where a class has no virtual destructor, the object is of that very class.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdelete-non-virtual-dtor"
template <class T>
void destroy(T* first, std::size_t count) {
  while (count > 0) {
    --count;
    if constexpr (std::is_array_v<T>) {
      detail::destroy(first[count], std::extent_v<T>);
    } else {
      first[count].~T();
    }
  }
}

#pragma GCC diagnostic pop

// A block whose objects are being constructed. It is taken back if a constructor throws.
template <class T>
class Construction {
 public:
  explicit Construction(std::size_t count)
      : first_(static_cast<T*>(require_memory(hpvm_dc_new(hetero_dc_allocates<T>(), count)))) {}
  Construction(const Construction&) = delete;
  Construction& operator=(const Construction&) = delete;
  ~Construction() {
    if (first_ != nullptr) {
      if constexpr (std::is_destructible_v<T>) {
        detail::destroy(first_, done_);
      }
      hpvm_free(detail::address_of(first_));
    }
  }

  template <class... Args>
  void add(Args&&... args) {
    void* place = detail::address_of(first_ + done_);
    if constexpr (std::is_aggregate_v<T> && !std::is_constructible_v<T, Args...>) {
      ::new (place) T{std::forward<Args>(args)...};
    } else if constexpr (sizeof...(Args) == 0) {
      // For an array, nvcc refuses even an empty pack.
      ::new (place) T();
    } else {
      ::new (place) T(std::forward<Args>(args)...);
    }
    ++done_;
  }

  T* finish() { return std::exchange(first_, nullptr); }

 private:
  T* first_;
  std::size_t done_ = 0;
};

}  // namespace hpvm::detail

template <class T, class... Args>
T* hpvm_new(Args&&... args) {
  hpvm::detail::Construction<std::remove_cv_t<T>> block(1);
  block.add(std::forward<Args>(args)...);
  return block.finish();
}

// The elements are value-initialized.
template <class T>
T* hpvm_new_arr(std::size_t count) {
  hpvm::detail::Construction<std::remove_cv_t<T>> block(count);
  for (std::size_t i = 0; i < count; ++i) {
    block.add();
  }
  return block.finish();
}

template <class T>
void hpvm_delete(T* object) {
  if (object == nullptr) {
    return;
  }
  void* block = hpvm::detail::address_of(object);
  // A second delete is caught before the destructor runs on freed memory.
  hpvm_dc_live_size(block, "hpvm_delete");
  if constexpr (std::is_polymorphic_v<T>) {
    block = hpvm::detail::address_of(dynamic_cast<const volatile void*>(object));
  }
  hpvm::detail::destroy(object, 1);
  hpvm_free(block);
}

template <class T>
void hpvm_delete_arr(T* first) {
  if (first == nullptr) {
    return;
  }
  void* block = hpvm::detail::address_of(first);
  hpvm::detail::destroy(first, hpvm_dc_live_size(block, "hpvm_delete_arr") / sizeof(T));
  hpvm_free(block);
}

// A standard allocator on the tracked heap. Room that holds no element is kept zero, so a raw
// pointer into a container can be followed even when the container is not in the snapshot.
template <class T>
struct DeepCopyAlloc {
  using value_type = T;
  using is_always_equal = std::true_type;
  using propagate_on_container_move_assignment = std::true_type;

  DeepCopyAlloc() noexcept = default;
  template <class U>
  DeepCopyAlloc(const DeepCopyAlloc<U>& /*other*/) noexcept {}

  T* allocate(std::size_t count) {
    hpvm_dc_tag* tag = hpvm::detail::hetero_dc_allocates<std::remove_cv_t<T>>();
    return static_cast<T*>(hpvm::detail::require_memory(hpvm_dc_new_storage(tag, count)));
  }

  void deallocate(T* first, std::size_t /*count*/) noexcept {
    hpvm_free(hpvm::detail::address_of(first));
  }

  template <class U>
  void destroy(U* element) {
    hpvm::detail::destroy(element, 1);
    if constexpr (!hpvm::detail::is_plain<U>) {
      __builtin_memset(hpvm::detail::address_of(element), 0, sizeof(U));
    }
  }
};

template <class T, class U>
constexpr bool operator==(const DeepCopyAlloc<T>& /*left*/, const DeepCopyAlloc<U>& /*right*/) {
  return true;
}

template <class T, class U>
constexpr bool operator!=(const DeepCopyAlloc<T>& /*left*/, const DeepCopyAlloc<U>& /*right*/) {
  return false;
}

#endif
