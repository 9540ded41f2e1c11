// How libdclib asks a container's own hash or comparison about its keys: the functions in an
// hpvm_dc_keys. None lets an exception into libdclib.
#ifndef HPVM_DCLIB_DETAIL_KEYS_HPP
#define HPVM_DCLIB_DETAIL_KEYS_HPP

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "abi.h"
#include "revival.hpp"

namespace hpvm::detail {

// A container gives out only copies of its function, and one with a table in it is costly to copy.
template <class Container, class = void>
struct KeyFunction {
  using Key = typename Container::key_type;
  explicit KeyFunction(const Container& container) : less(container.key_comp()) {}
  std::uint64_t call(const Key* left, const Key* right) { return less(*left, *right) ? 1 : 0; }

  typename Container::key_compare less;
};

template <class Container>
struct KeyFunction<Container, std::void_t<typename Container::hasher>> {
  using Key = typename Container::key_type;
  explicit KeyFunction(const Container& container) : hash(container.hash_function()) {}
  std::uint64_t call(const Key* key, const Key* /*other*/) {
    return static_cast<std::size_t>(hash(*key));
  }

  typename Container::hasher hash;
};

template <class Container>
void* hold_key_function(const void* container, void* held) noexcept {
  if (held != nullptr) {
    delete static_cast<KeyFunction<Container>*>(held);
    return nullptr;
  }
  return or_null([=]() -> void* {
    return new KeyFunction<Container>(*static_cast<const Container*>(container));
  });
}

template <class Container>
int call_key_function(void* held, const void* left, const void* right,
                      std::uint64_t* result) noexcept {
  using Key = const typename Container::key_type;
  return or_null([=] {
           *result = static_cast<KeyFunction<Container>*>(held)->call(static_cast<Key*>(left),
                                                                      static_cast<Key*>(right));
           return held;
         }) != nullptr;
}

// Stands for a priority_queue, which hides its comparison. That is the library's, and has no state.
template <class Queue>
struct HeapKeys {
  using key_type = typename Queue::value_type;
  using key_compare = typename Queue::value_compare;
  key_compare key_comp() const { return {}; }
};

// Each stands for any container that has one of the library's functions, which have no state.
template <class Key, class Less>
struct SortedKeys {
  using key_type = Key;
  using key_compare = Less;
  key_compare key_comp() const { return {}; }
};
template <class Key, class Hash>
struct HashedKeys {
  using key_type = Key;
  using hasher = Hash;
  hasher hash_function() const { return {}; }
};

template <class Key, class = void>
inline constexpr bool has_less = false;
template <class Key>
inline constexpr bool
    has_less<Key, std::void_t<decltype(std::declval<const Key&>() < std::declval<const Key&>())>> =
        true;

// A map that a file never searches compiles there even if its keys have no `<`.
template <class Container, bool UsesLess>
constexpr hpvm_dc_key_functions key_functions() {
  if constexpr (UsesLess && !has_less<typename Container::key_type>) {
    return {nullptr, nullptr};
  } else {
    return {hold_key_function<Container>, call_key_function<Container>};
  }
}

// These lead from a root's type to one that has no name outside its function.
template <std::size_t Index, class First, class... Rest>
struct Nth : Nth<Index - 1, Rest...> {};
template <class First, class... Rest>
struct Nth<0, First, Rest...> {
  using type = First;
};

template <std::size_t Index, class T>
struct ArgumentOf;
template <std::size_t Index, template <class...> class Template, class... Arguments>
struct ArgumentOf<Index, Template<Arguments...>> : Nth<Index, Arguments...> {};
template <template <class, std::size_t> class Template, class Element, std::size_t Size>
struct ArgumentOf<0, Template<Element, Size>> : Nth<0, Element> {};

template <std::size_t Index, class T>
using Argument = std::remove_cv_t<typename ArgumentOf<Index, T>::type>;

// An array's element, or what a pointer or a reference leads to.
template <class T>
using Inner = std::remove_cv_t<std::conditional_t<
    std::is_reference_v<T>, std::remove_reference_t<T>,
    std::conditional_t<std::is_array_v<T>, std::remove_extent_t<T>, std::remove_pointer_t<T>>>>;

}  // namespace hpvm::detail

#endif
