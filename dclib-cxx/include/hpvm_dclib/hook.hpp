// Hooks: a user's own rule for copying one type.
#ifndef HPVM_DCLIB_HOOK_HPP
#define HPVM_DCLIB_HOOK_HPP

#include <cstddef>
#include <type_traits>

#include "allocator.hpp"
#include "detail/root.hpp"

// Specializing this to true is optional. It declares that a hook is defined in some file.
template <class T>
struct has_custom_behavior : std::false_type {};

// Specialize this for a type. `*dst_obj` starts with the plain data copied, every pointer null and
// every container empty; fill in the rest with `buf.copy` and `buf.copy_array`.
template <class T>
std::enable_if_t<has_custom_behavior<T>::value> hpvm_snapshot_custom(HpvmBuf& buf, T* dst_obj,
                                                                     T* original_obj);

// Deleted, so that generated code can ask the compiler whether a type has a hook.
template <class T>
std::enable_if_t<!has_custom_behavior<T>::value> hpvm_snapshot_custom(HpvmBuf& buf, T* dst_obj,
                                                                      T* original_obj) = delete;

template <class T, class Original>
void HpvmBuf::copy(T& member, const Original& original) {
  using Member = std::remove_cv_t<T>;
  const Member& converted = original;
  hpvm_dc_hook_copy(this, hpvm::detail::address_of(__builtin_addressof(member)),
                    hpvm::detail::address_of(__builtin_addressof(converted)),
                    hpvm::detail::root<Member, hpvm::detail::Role::hook>());
}

template <class T, class Element>
void HpvmBuf::copy_array(T* const& member, const Element* original, size_t count) {
  static_assert(std::is_void_v<T> || std::is_same_v<std::remove_cv_t<T>, std::remove_cv_t<Element>>,
                "copy_array needs two pointers to the same type");
  using Copied =
      std::conditional_t<std::is_void_v<Element>, unsigned char, std::remove_cv_t<Element>>;
  hpvm_dc_hook_copy_array(this, static_cast<const void*>(&member),
                          hpvm::detail::address_of(original), count,
                          hpvm::detail::root<Copied*, hpvm::detail::Role::hook>());
}

#endif
