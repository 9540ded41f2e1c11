// How libdclib calls a stored_as: the functions in an hpvm_dc_form. None lets an exception into
// libdclib.
#ifndef HPVM_DCLIB_DETAIL_FORMS_HPP
#define HPVM_DCLIB_DETAIL_FORMS_HPP

#include <cstddef>
#include <new>
#include <type_traits>
#include <utility>

#include "../stored_as.hpp"
#include "abi.h"
#include "standard_forms.hpp"

#ifdef __cpp_exceptions
#include <exception>
#endif
#ifdef __cpp_rtti
#include <typeinfo>
#endif

namespace hpvm::detail {

template <class T, class = void>
inline constexpr bool has_stored_as = false;
template <class T>
inline constexpr bool has_stored_as<T, std::void_t<typename stored_as<T>::type>> = true;

// A specialization of the user's takes the place of the library's own.
template <class T>
using Storer = std::conditional_t<has_stored_as<T>, stored_as<T>, StandardForm<T>>;

template <class T>
using StoredValue = typename Storer<T>::type;

#pragma pack(push)
#pragma pack()
template <class Value>
struct StoredForm {
  void* room;
  Value value;
};
#pragma pack(pop)

template <class T>
using FormOf = StoredForm<std::remove_cv_t<StoredValue<T>>>;

inline bool fail(char* why, const char* cause) noexcept {
  for (std::size_t at = 0; at + 1 < HPVM_DC_CAUSE_SIZE && cause[at] != '\0'; ++at) {
    why[at] = cause[at];
  }
  return false;
}

// `work` says whether it has succeeded.
template <class Work>
bool attempt([[maybe_unused]] char* why, Work work) noexcept {
#ifdef __cpp_exceptions
  try {
    return work();
  } catch (const std::exception& error) {
    return fail(why, error.what());
  } catch (...) {
    return fail(why, "it has thrown an exception");
  }
#else
  return work();
#endif
}

// Whether a function that should give a `Wanted` gives an optional one.
template <class Result, class Wanted, class = void>
inline constexpr bool may_be_empty = false;
template <class Result, class Wanted>
inline constexpr bool may_be_empty<Result, Wanted,
                                   std::void_t<decltype(std::declval<Result&>().has_value()),
                                               decltype(*std::declval<Result&>())>> =
    std::is_same_v<std::decay_t<decltype(*std::declval<Result&>())>, Wanted>;

template <class T>
bool store_into(FormOf<T>*& form, const T& object, char* why) {
  using Value = decltype(form->value);
#ifdef __cpp_rtti
  if constexpr (std::is_polymorphic_v<T>) {
    if (typeid(object) != typeid(T)) {
      return fail(why, "the object is of a derived class, which its stored_as would slice");
    }
  }
#endif
  if constexpr (!may_be_empty<decltype(Storer<T>::store(object)), Value>) {
    form = ::new FormOf<T>{nullptr, Storer<T>::store(object)};
  } else if (auto value = Storer<T>::store(object)) {
    form = ::new FormOf<T>{nullptr, static_cast<Value&&>(*value)};
  }
  return form != nullptr || fail(why, has_stored_as<T> ? "it has given no value" : advice<T>);
}

template <class T>
void* store_form(const void* object, char* why) noexcept {
  FormOf<T>* form = nullptr;
  attempt(why, [&] {
    if (object != nullptr) {
      return store_into(form, *static_cast<const T*>(object), why);
    }
    if constexpr (std::is_default_constructible_v<decltype(form->value)>) {
      form = ::new FormOf<T>();
    }
    return form != nullptr || fail(why, "it is left out, and its stored type has no empty value");
  });
  return form;
}

template <class T>
void release_form(void* form) noexcept {
  ::delete static_cast<FormOf<T>*>(form);
}

template <class T>
int rebuild_object(void* room, const void* form, char* why) noexcept {
  return attempt(why, [&] {
    const auto& value = static_cast<const FormOf<T>*>(form)->value;
    if constexpr (!may_be_empty<decltype(Storer<T>::rebuild(value)), T>) {
      ::new (room) T(Storer<T>::rebuild(value));
    } else if (auto object = Storer<T>::rebuild(value)) {
      ::new (room) T(static_cast<T&&>(*object));
    } else {
      return fail(why, "it has given no object");
    }
    return true;
  });
}

template <class T>
void destroy_object(void* object) noexcept {
  static_cast<T*>(object)->T::~T();
}

template <class T>
void each_element(const void* object, void (*visit)(void*, const void*), void* context) noexcept {
  for (const auto& element : *static_cast<const T*>(object)) {
    if constexpr (std::is_lvalue_reference_v<decltype(*static_cast<const T*>(object)->begin())>) {
      visit(context, __builtin_addressof(element));
    }
  }
}

// A map's keys are constant, and those in its stored form are not.
template <class Element, class Stored>
inline constexpr bool is_stored_as_vector = false;
template <class Element, template <class...> class Vector, class Allocator>
inline constexpr bool is_stored_as_vector<Element, Vector<Element, Allocator>> = true;
template <class Key, class Value, template <class...> class Vector, class Allocator>
inline constexpr bool
    is_stored_as_vector<std::pair<const Key, Value>, Vector<std::pair<Key, Value>, Allocator>> =
        true;

template <class T>
constexpr hpvm_dc_form form_of(const hpvm_dc_type* type, unsigned rank) {
  hpvm_dc_form form = {{type, 0, 0, 0},
                       store_form<T>,
                       release_form<T>,
                       rebuild_object<T>,
                       destroy_object<T>,
                       nullptr,
                       rank,
                       0};
  if constexpr (std::is_base_of_v<OwnsElements, Storer<T>>) {
    using Element = std::decay_t<decltype(*std::declval<const T&>().begin())>;
    form.each_element = each_element<T>;
    form.has_stored_elements = is_stored_as_vector<Element, StoredValue<T>>;
  }
  return form;
}

constexpr hpvm_dc_form idle_form(const hpvm_dc_type* type) {
  return {{type, 0, 0, 0}, nullptr, nullptr, nullptr, nullptr, nullptr, 0, 0};
}

}  // namespace hpvm::detail

#endif
