// The stored_as of boost::multi_index_container, which keeps the order of each index.
#ifndef HPVM_DCLIB_DETAIL_MULTI_INDEX_HPP
#define HPVM_DCLIB_DETAIL_MULTI_INDEX_HPP

#include <boost/mpl/size.hpp>
#include <boost/multi_index/composite_key.hpp>
#include <boost/multi_index_container_fwd.hpp>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "../stored_as.hpp"

namespace hpvm {

// Snapshots have this name.
template <class Value>
struct multi_index_form {
  // Inserting them in this order gives equal keys their order in each ordered index.
  std::vector<Value> elements;
  // For each sequenced or random-access index, the numbers of its elements.
  std::vector<std::vector<std::size_t>> sequences;
};

namespace detail::multi_index {

// An index inherits from the next, privately, and g++ 12 ignores that in a partial specialization.
template <class Index>
auto reverses(int /*first*/) -> decltype(std::declval<Index&>().reverse(), std::true_type());
template <class Index>
std::false_type reverses(long /*second*/);
template <class Index>
auto compares(int /*first*/) -> decltype(void(std::declval<Index&>().key_comp()), std::true_type());
template <class Index>
std::false_type compares(long /*second*/);

template <class Index>
inline constexpr bool is_sequence = decltype(reverses<Index>(0))::value;
template <class Index>
inline constexpr bool is_ordered = decltype(compares<Index>(0))::value;

// The functions of a composite key hold their parts as members, so they are never empty.
template <class T>
inline constexpr bool is_stateless = std::is_empty_v<T>;
template <class Value, class... Parts>
inline constexpr bool is_stateless<boost::multi_index::composite_key<Value, Parts...>> =
    (is_stateless<Parts> && ...);
template <class... Parts>
inline constexpr bool is_stateless<boost::multi_index::composite_key_compare<Parts...>> =
    (is_stateless<Parts> && ...);
template <class... Parts>
inline constexpr bool is_stateless<boost::multi_index::composite_key_hash<Parts...>> =
    (is_stateless<Parts> && ...);
template <class... Parts>
inline constexpr bool is_stateless<boost::multi_index::composite_key_equal_to<Parts...>> =
    (is_stateless<Parts> && ...);
template <template <class> class Function, class Key>
inline constexpr bool is_stateless<Function<boost::multi_index::composite_key_result<Key>>> = true;

template <class Index>
constexpr bool has_no_state() {
  if constexpr (is_sequence<Index>) {
    return true;
  } else if constexpr (is_ordered<Index>) {
    return is_stateless<typename Index::key_from_value> &&
           is_stateless<typename Index::key_compare>;
  } else {
    return is_stateless<typename Index::key_from_value> && is_stateless<typename Index::hasher> &&
           is_stateless<typename Index::key_equal>;
  }
}

template <class Container, class = std::make_integer_sequence<
                               int, boost::mpl::size<typename Container::index_type_list>::value>>
struct Indexes;

template <class Container, int... Numbers>
struct Indexes<Container, std::integer_sequence<int, Numbers...>> {
  static constexpr bool have_no_state =
      (has_no_state<typename Container::template nth_index<Numbers>::type>() && ...);

  template <class Own, class Visit>
  static void each(Own& container, Visit visit) {
    (visit(container.template get<Numbers>()), ...);
  }
};

// The elements, each after those that an ordered index has before it with an equal key. Some are
// missing if two indexes disagree.
template <class Container, class Value = typename Container::value_type>
std::vector<const Value*> insertion_order(const Container& container) {
  struct Waiting {
    std::size_t count = 0;
    std::vector<const Value*> followers;
  };
  std::unordered_map<const Value*, Waiting> waiting;
  Indexes<Container>::each(container, [&](const auto& index) {
    if constexpr (is_ordered<std::decay_t<decltype(index)>>) {
      const auto key = index.key_extractor();
      const auto is_less = index.key_comp();
      const Value* before = nullptr;
      for (const Value& element : index) {
        if (before != nullptr && !is_less(key(*before), key(element))) {
          waiting[before].followers.push_back(std::addressof(element));
          ++waiting[std::addressof(element)].count;
        }
        before = std::addressof(element);
      }
    }
  });
  std::vector<const Value*> order;
  order.reserve(container.size());
  for (const Value& element : container) {
    const auto own = waiting.find(std::addressof(element));
    if (own == waiting.end() || own->second.count == 0) {
      order.push_back(std::addressof(element));
    }
  }
  for (std::size_t done = 0; done < order.size(); ++done) {
    if (const auto own = waiting.find(order[done]); own != waiting.end()) {
      for (const Value* follower : own->second.followers) {
        if (--waiting.at(follower).count == 0) {
          order.push_back(follower);
        }
      }
    }
  }
  return order;
}

// False unless `numbers` has each of the `elements` once.
template <class Index, class Value>
bool rearrange(Index& index, const std::vector<const Value*>& elements,
               const std::vector<std::size_t>& numbers) {
  std::vector<bool> is_placed(elements.size());
  std::vector<std::reference_wrapper<const Value>> order;
  for (const std::size_t number : numbers) {
    if (number >= elements.size() || is_placed[number]) {
      return false;
    }
    is_placed[number] = true;
    order.emplace_back(*elements[number]);
  }
  if (order.size() != elements.size()) {
    return false;
  }
  index.rearrange(order.begin());
  return true;
}

}  // namespace detail::multi_index

template <class Value, class Specifiers, class Allocator>
struct stored_as<boost::multi_index_container<Value, Specifiers, Allocator>>
    : detail::OwnsElements {
  using Container = boost::multi_index_container<Value, Specifiers, Allocator>;
  using Indexes = detail::multi_index::Indexes<Container>;
  using Form = multi_index_form<Value>;
  using type = std::conditional_t<std::is_copy_constructible_v<Value> &&
                                      std::is_empty_v<Allocator> && Indexes::have_no_state,
                                  Form, void>;

  static std::optional<Form> store(const Container& container) {
    const std::vector<const Value*> order = detail::multi_index::insertion_order(container);
    if (order.size() != container.size()) {
      return std::nullopt;
    }
    Form form;
    std::unordered_map<const Value*, std::size_t> numbers;
    form.elements.reserve(order.size());
    for (const Value* element : order) {
      numbers.emplace(element, form.elements.size());
      form.elements.push_back(*element);
    }
    Indexes::each(container, [&](const auto& index) {
      if constexpr (detail::multi_index::is_sequence<std::decay_t<decltype(index)>>) {
        std::vector<std::size_t>& sequence = form.sequences.emplace_back();
        for (const Value& element : index) {
          sequence.push_back(numbers.at(std::addressof(element)));
        }
      }
    });
    return form;
  }

  static std::optional<Container> rebuild(const Form& form) {
    Container container;
    std::vector<const Value*> elements;
    for (const Value& element : form.elements) {
      const auto place = container.insert(container.end(), element);
      if constexpr (detail::multi_index::is_sequence<Container>) {
        elements.push_back(std::addressof(*place.first));
      } else {
        elements.push_back(std::addressof(*place));
      }
    }
    bool is_sound = container.size() == elements.size();
    auto sequence = form.sequences.begin();
    Indexes::each(container, [&](auto& index) {
      if constexpr (detail::multi_index::is_sequence<std::decay_t<decltype(index)>>) {
        is_sound = is_sound && sequence != form.sequences.end() &&
                   detail::multi_index::rearrange(index, elements, *sequence);
        sequence += is_sound ? 1 : 0;
      }
    });
    return is_sound ? std::optional<Container>(std::move(container)) : std::nullopt;
  }
};

}  // namespace hpvm

#endif
