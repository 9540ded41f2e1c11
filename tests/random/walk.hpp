// Visits a value's parts, for any type that the generator writes.
#ifndef HPVM_TEST_WALK_HPP
#define HPVM_TEST_WALK_HPP

#include <array>
#include <deque>
#include <forward_list>
#include <hpvm_dclib.hpp>
#include <iterator>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <valarray>
#include <variant>
#include <vector>

template <template <class...> class Sequence, class T, template <class> class Alloc>
using In = Sequence<T, Alloc<T>>;
template <template <class> class Alloc>
using Text = std::basic_string<char, std::char_traits<char>, Alloc<char>>;

using Position = std::list<int>::iterator;

template <template <class> class Probe, class T, class = void>
inline constexpr bool has = false;
template <template <class> class Probe, class T>
inline constexpr bool has<Probe, T, std::void_t<Probe<T>>> = true;

template <class T>
using Iterator = decltype(std::begin(std::declval<T&>()));
template <class T>
using Allocator = typename T::allocator_type;
template <class T>
using Key = typename T::key_type;
template <class T>
using Mapped = typename T::mapped_type;
template <class T>
using Deleter = typename T::deleter_type;
template <class T>
using Weak = typename T::weak_type;
template <class T>
using Expired = decltype(std::declval<T&>().expired());
template <class T>
using HasValue = decltype(std::declval<T&>().has_value());
template <class T>
using Index = decltype(std::declval<T&>().index());
template <class T>
using TupleSize = decltype(std::tuple_size<T>::value);
template <class T>
using Prepare = decltype(std::declval<T&>().prepare(0));
template <class T>
using Flip = decltype(std::declval<T&>().flip());

// Calls `visit` on each part that `value` holds or owns. Keys lose their const, and are only read.
template <class T, class Visit>
void each_part(T& value, Visit& visit) {
  const auto writable = [&](const auto& part) {
    visit(const_cast<std::remove_const_t<std::remove_reference_t<decltype(part)>>&>(part));
  };
  if constexpr (has<Flip, T>) {
    for (auto reference : value) {
      unsigned bit = reference ? 1 : 0;
      visit.bits(bit);
      reference = bit % 2 != 0;
    }
  } else if constexpr (has<Iterator, T>) {
    for (const auto& element : value) {
      writable(element);
    }
  } else if constexpr (has<TupleSize, T>) {
    std::apply([&](const auto&... parts) { (writable(parts), ...); }, value);
  } else if constexpr (has<Index, T>) {
    auto index = static_cast<unsigned>(value.index());
    visit.bits(index);
    std::visit(writable, value);
  } else if constexpr (has<Deleter, T> || has<Weak, T> || has<HasValue, T>) {
    if (value) {
      visit(*value);
    }
  } else if constexpr (std::is_class_v<T>) {
    value.parts(visit);
  }
}

#endif
