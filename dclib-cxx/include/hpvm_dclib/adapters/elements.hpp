// A stored_as for any container that a list of its elements describes.
#ifndef HPVM_DCLIB_ADAPTERS_ELEMENTS_HPP
#define HPVM_DCLIB_ADAPTERS_ELEMENTS_HPP

#include <cstddef>
#include <type_traits>
#include <vector>

#include "../stored_as.hpp"

namespace hpvm {

// Derive a specialization from this. The container needs `begin`, `end`, and a constructor that
// takes two iterators. `Parts` are its hash, comparison and allocator, which are made anew. So it
// is refused if one has state, or if an `Element` cannot be copied.
template <class Container, class Element, class... Parts>
struct stored_as_elements : detail::OwnsElements {
  using type =
      std::conditional_t<std::is_copy_constructible_v<Element> && (std::is_empty_v<Parts> && ...),
                         std::vector<Element>, void>;

  static std::vector<Element> store(const Container& container) {
    std::vector<Element> elements;
    elements.reserve(static_cast<std::size_t>(container.size()));
    for (const auto& element : container) {
      elements.emplace_back(element);
    }
    return elements;
  }

  static Container rebuild(const std::vector<Element>& elements) {
    return Container(elements.begin(), elements.end());
  }
};

}  // namespace hpvm

#endif
