// Boost's flat hash tables and multi_index containers are stored as lists of their elements.
#ifndef HPVM_DCLIB_ADAPTERS_BOOST_HPP
#define HPVM_DCLIB_ADAPTERS_BOOST_HPP

#include <utility>

#include "../detail/multi_index.hpp"
#include "elements.hpp"

// These came with Boost 1.81.
#if __has_include(<boost/unordered/unordered_flat_map_fwd.hpp>)
#include <boost/unordered/unordered_flat_map_fwd.hpp>
#include <boost/unordered/unordered_flat_set_fwd.hpp>

namespace hpvm {

template <class Key, class Value, class... Parts>
struct stored_as<boost::unordered_flat_map<Key, Value, Parts...>>
    : stored_as_elements<boost::unordered_flat_map<Key, Value, Parts...>, std::pair<Key, Value>,
                         Parts...> {};

template <class Key, class... Parts>
struct stored_as<boost::unordered_flat_set<Key, Parts...>>
    : stored_as_elements<boost::unordered_flat_set<Key, Parts...>, Key, Parts...> {};

}  // namespace hpvm
#endif

#endif
