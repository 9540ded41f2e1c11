// The C++ that generated code builds on: layout checks, and calls back into the user's code.
#ifndef HPVM_DCLIB_DETAIL_GENERATED_HPP
#define HPVM_DCLIB_DETAIL_GENERATED_HPP

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "../allocator.hpp"
#include "../hook.hpp"
#include "alignment.hpp"
#include "forms.hpp"
#include "initials.hpp"
#include "keys.hpp"
#include "pixels.hpp"
#include "revival.hpp"
#include "writer.h"

// Only output that may grow stale defines this.
#ifdef HPVM_DC_NUMBER_OF
#include "changes.h"
#endif

namespace hpvm::detail {

template <class T>
struct Box {
  using type = T;
};

template <class T>
struct Unrestricted : Box<T> {};
template <class T>
struct Unrestricted<T* __restrict> : Box<T*> {};

template <class Declared, class Expected>
inline constexpr bool is_declared_as =
    std::is_same_v<typename Unrestricted<std::remove_cv_t<Declared>>::type, Expected>;

template <class T, class = void>
inline constexpr bool has_hook = false;
template <class T>
inline constexpr bool
    has_hook<T, std::void_t<decltype(::hpvm_snapshot_custom<T>(
                    std::declval<HpvmBuf&>(), std::declval<T*>(), std::declval<T*>()))>> = true;

template <class T, class = void>
inline constexpr bool is_tuple_like = false;
template <class T>
inline constexpr bool is_tuple_like<T, std::void_t<decltype(std::tuple_size<T>::value)>> = true;

constexpr bool is_identifier_char(char c) {
  return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Whether T's name, as the compiler spells it, ends with the identifier `name`.
template <class T, std::size_t Size>
constexpr bool is_called(const char (&name)[Size]) {
  const char* const text = signature<T>();
  // The signature ends with the type and a bracket, and `Size` counts a terminator.
  const std::size_t length = __builtin_strlen(text);
  if (length <= Size) {
    return false;
  }
  for (std::size_t i = 0; i + 1 < Size; ++i) {
    if (text[length - Size + i] != name[i]) {
      return false;
    }
  }
  return !is_identifier_char(text[length - Size - 1]);
}

template <class T>
void call_hook(HpvmBuf* buf, void* copy, void* original) {
#ifdef __cpp_exceptions
  try {
#endif
    hpvm_snapshot_custom(*buf, static_cast<T*>(copy), static_cast<T*>(original));
#ifdef __cpp_exceptions
  } catch (...) {
    hpvm_dc_hook_threw(buf);
  }
#endif
}

template <class Container>
const typename Container::key_type& key_of(const void* element) {
  const auto& value = *static_cast<const typename Container::value_type*>(element);
  if constexpr (std::is_same_v<typename Container::key_type, typename Container::value_type>) {
    return value;
  } else {
    return value.first;
  }
}

template <class Container>
int call_less(const void* container, const void* left, const void* right) noexcept {
  return static_cast<const Container*>(container)->key_comp()(key_of<Container>(left),
                                                              key_of<Container>(right));
}

template <class Container>
std::uint64_t call_hash(const void* container, const void* element) noexcept {
  return static_cast<const Container*>(container)->hash_function()(key_of<Container>(element));
}

// Each of these has a type_info of another class.
struct Plain {};
struct Single : Plain {};
struct Hidden : private Plain {};

template <class T>
constexpr const void* type_info_of() {
#ifdef __cpp_rtti
  return &typeid(T);
#else
  return nullptr;
#endif
}

template <class Pointer, class Class>
struct MemberIn;
template <class Function, class Other, class Class>
struct MemberIn<Function Other::*, Class> : Box<Function Class::*> {};

// A pointer to a member function as a field of the type `Field` holds it. Null if it cannot.
template <class Field, auto Pointer, bool = std::is_convertible_v<decltype(Pointer), Field>>
struct AsField {
  static constexpr Field value = nullptr;
};
template <class Field, auto Pointer>
struct AsField<Field, Pointer, true> {
  static constexpr Field value = Pointer;
};

// A compiler emits the vtables of a class whose functions are all inline only where one is
// constructed. A program that only reads such objects needs them too. These never run.
template <class T, class... Parameters>
void construct_with(void* place) {
  ::new (place)
      T(static_cast<Parameters&&>(*static_cast<std::remove_reference_t<Parameters>*>(place))...);
}

template <class T, bool MayMove>
void construct_somehow([[maybe_unused]] void* place) {
  if constexpr (std::is_default_constructible_v<T>) {
    construct_with<T>(place);
  } else if constexpr (MayMove && std::is_move_constructible_v<T>) {
    construct_with<T, T>(place);
  }
}

// Room for one control block, which is never given back.
template <class T>
struct InertAllocator {
  using value_type = T;

  InertAllocator() = default;
  template <class U>
  InertAllocator(const InertAllocator<U>& /*other*/) noexcept {}

  T* allocate(std::size_t /*count*/) {
    static_assert(sizeof(T) <= HPVM_DC_CONTROL_SIZE,
                  "a snapshot has no room for this control block");
    alignas(T) static char room[sizeof(T)];
    // Otherwise g++ 16 guesses at another allocator, and warns that it would free this array.
    void* volatile hidden = room;
    return static_cast<T*>(hidden);
  }
  void deallocate(T* /*block*/, std::size_t /*count*/) noexcept {}
  bool operator==(const InertAllocator& /*other*/) const { return true; }
  bool operator!=(const InertAllocator& /*other*/) const { return false; }
};

struct InertDeleter {
  void operator()(const void* /*object*/) const noexcept {}
};

// The vtable that a snapshot's control blocks get, so that dropping the last owner does nothing.
template <class SharedPointer>
const void* inert_control_vtable() {
  const SharedPointer owner(static_cast<char*>(nullptr), InertDeleter(), InertAllocator<char>());
  return hpvm_dc_load_pointer(
      hpvm_dc_load_pointer(reinterpret_cast<const char*>(&owner) + HPVM_DC_SHARED_CONTROL));
}

}  // namespace hpvm::detail

#endif
