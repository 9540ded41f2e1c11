// Abseil's hash tables and B-trees are stored as lists of their elements. `InlinedVector` is used
// in place, and hetero-dc applies its model without an include.
#ifndef HPVM_DCLIB_ADAPTERS_ABSEIL_HPP
#define HPVM_DCLIB_ADAPTERS_ABSEIL_HPP

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>
#include <absl/container/node_hash_set.h>

#include <utility>

#include "../annotations.h"
#include "elements.hpp"

namespace hpvm {

template <class Key, class Value, class... Parts>
struct stored_as<absl::flat_hash_map<Key, Value, Parts...>>
    : stored_as_elements<absl::flat_hash_map<Key, Value, Parts...>, std::pair<Key, Value>,
                         Parts...> {};

template <class Key, class... Parts>
struct stored_as<absl::flat_hash_set<Key, Parts...>>
    : stored_as_elements<absl::flat_hash_set<Key, Parts...>, Key, Parts...> {};

template <class Key, class Value, class... Parts>
struct stored_as<absl::node_hash_map<Key, Value, Parts...>>
    : stored_as_elements<absl::node_hash_map<Key, Value, Parts...>, std::pair<Key, Value>,
                         Parts...> {};

template <class Key, class... Parts>
struct stored_as<absl::node_hash_set<Key, Parts...>>
    : stored_as_elements<absl::node_hash_set<Key, Parts...>, Key, Parts...> {};

template <class Key, class Value, class... Parts>
struct stored_as<absl::btree_map<Key, Value, Parts...>>
    : stored_as_elements<absl::btree_map<Key, Value, Parts...>, std::pair<Key, Value>, Parts...> {};

template <class Key, class... Parts>
struct stored_as<absl::btree_set<Key, Parts...>>
    : stored_as_elements<absl::btree_set<Key, Parts...>, Key, Parts...> {};

template <class Key, class Value, class... Parts>
struct stored_as<absl::btree_multimap<Key, Value, Parts...>>
    : stored_as_elements<absl::btree_multimap<Key, Value, Parts...>, std::pair<Key, Value>,
                         Parts...> {};

template <class Key, class... Parts>
struct stored_as<absl::btree_multiset<Key, Parts...>>
    : stored_as_elements<absl::btree_multiset<Key, Parts...>, Key, Parts...> {};

}  // namespace hpvm

// clang-format off

// It grows by doubling, so one that is empty must not keep an allocation without room.
HPVM_MODEL(absl::InlinedVector<T, N, A> {
  count = storage_.metadata_.value >> 1;
  is_allocated = storage_.metadata_.value & 1 && count;
  storage_.metadata_.value HPVM_BECOMES(count << 1 | is_allocated);
  storage_.data_.inlined.inlined_data HPVM_WHEN(!is_allocated) HPVM_AS(T) HPVM_COUNT(count);
  storage_.data_.allocated.allocated_data HPVM_WHEN(is_allocated) HPVM_COUNT(count) HPVM_STORAGE(A);
  storage_.data_.allocated.allocated_capacity HPVM_WHEN(is_allocated) HPVM_BECOMES(count);
});

// clang-format on

#endif
