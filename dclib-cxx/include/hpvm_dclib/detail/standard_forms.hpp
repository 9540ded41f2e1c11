// The stored forms of the standard library's types. They are matched by their shape, since
// their headers would slow every compile.
#ifndef HPVM_DCLIB_DETAIL_STANDARD_FORMS_HPP
#define HPVM_DCLIB_DETAIL_STANDARD_FORMS_HPP

#include <type_traits>
#include <utility>

#include "any.hpp"

namespace hpvm::detail {

// As a stored_as. hetero-dc asks for it only for the types that it is meant for.
template <class T, class = void>
struct StandardForm {};

// What std::optional is to a stored_as of the user's.
template <class Value>
struct Maybe {
  Value value;
  bool is_there;

  bool has_value() const { return is_there; }
  explicit operator bool() const { return is_there; }
  Value& operator*() { return value; }
};

template <template <class> class Function, class Result, class... Parameters>
struct StandardForm<Function<Result(Parameters...)>> {
  using Object = Function<Result(Parameters...)>;
  using type = Result (*)(Parameters...);

  static Maybe<type> store(const Object& function) {
#ifdef __cpp_rtti
    if (const auto* plain = function.template target<type>()) {
      return {*plain, true};
    }
    if (const auto* plain = function.template target<Result (*)(Parameters...) noexcept>()) {
      return {*plain, true};
    }
#endif
    return {nullptr, !function};
  }

  static Object rebuild(type plain) { return plain; }
};

template <class Any>
struct StandardForm<Any, std::void_t<decltype(std::declval<const Any&>().has_value())>> {
  using type = AnyValue<Any>;

  static Maybe<type> store(const Any& any) {
    Maybe<type> result{type(AnyType<Any>::copy_of(any)), !any.has_value()};
    result.is_there = result.is_there || result.value.held != nullptr;
    return result;
  }

  static Any rebuild(const type& value) {
    return value.held == nullptr ? Any() : value.held->any();
  }
};

template <class T>
inline constexpr const char* advice =
    "no file that takes or uses such a snapshot puts the type that it holds into a std::any or "
    "casts one to it; add an any_cast for that type to this file, and declare the type outside any "
    "function";

template <template <class> class Function, class Signature>
inline constexpr const char* advice<Function<Signature>> =
    "only a plain function of just its signature can be stored, and only with RTTI; in place of a "
    "lambda or another object, use a class with a virtual function, or mark the field HPVM_SKIP";

}  // namespace hpvm::detail

#endif
