// Boost's flat hash tables and multi_index containers are stored as lists of their elements. The
// classes that have a model are used in place, and hetero-dc applies those without an include.
#ifndef HPVM_DCLIB_ADAPTERS_BOOST_HPP
#define HPVM_DCLIB_ADAPTERS_BOOST_HPP

#include <utility>

#include "../annotations.h"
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

// clang-format off

HPVM_MODEL(boost::optional<T> { m_storage HPVM_WHEN(m_initialized) HPVM_AS(T); });
// Of a reference.
HPVM_MODEL(boost::optional { ptr_ HPVM_BORROWS; });

// The arguments of these are not their alternatives, so they stay bytes, which are checked for
// addresses.
HPVM_MODEL(boost::variant<First> {
  HPVM_REQUIRE(is(First, boost::detail::variant::recursive_flag,
                  boost::detail::variant::over_sequence));
});
HPVM_MODEL(boost::variant<T...> {
  HPVM_REQUIRE(which_ >= 0, "keeps its value on the heap, since an assignment to it has thrown; "
                            "assign to it again");
  storage_ HPVM_ONE_OF(which_, T...);
});
HPVM_MODEL(boost::recursive_wrapper { p_ HPVM_STORAGE; });

// A variant2 has two buffers if an alternative's move may throw. Its index is never zero, so one that
// has been left out gets the first alternative.
HPVM_MODEL(boost::variant2::variant<T...> {
  index = ix_ ? ix_ : 2;
  ix_ HPVM_BECOMES(index);
  st_[0] HPVM_WHEN(index % 2 == 0) HPVM_ONE_OF(index / 2 - 1, T...);
  st_[1] HPVM_WHEN(index % 2) HPVM_ONE_OF(index / 2 - 1, T...);
});
HPVM_MODEL(boost::variant2::variant<T...> {
  index = ix_ ? ix_ : 1;
  ix_ HPVM_BECOMES(index);
  st_ HPVM_ONE_OF(index - 1, T...);
});
// Boost 1.74's.
HPVM_MODEL(boost::variant2::variant<T...> {
  index = ix_ ? ix_ : 1;
  ix_ HPVM_BECOMES(index);
  st1_ HPVM_WHEN(index > 0) HPVM_ONE_OF(index - 1, T...);
  st2_ HPVM_WHEN(index < 0) HPVM_ONE_OF(-index - 1, T...);
});
HPVM_MODEL(boost::variant2::variant<T...> {
  index = ix_ ? ix_ : 1;
  ix_ HPVM_BECOMES(index);
  st1_ HPVM_ONE_OF(index - 1, T...);
});

HPVM_MODEL(boost::shared_ptr { pn.pi_ HPVM_SHARED_CONTROL(boost::shared_ptr); });
HPVM_MODEL(boost::weak_ptr { pn.pi_ HPVM_WEAK_CONTROL(boost::shared_ptr); });
HPVM_MODEL(boost::intrusive_ptr { px HPVM_SHARES; });
HPVM_MODEL(boost::sp_adl_block::intrusive_ref_counter { m_ref_counter HPVM_USE_COUNT; });

HPVM_MODEL(boost::interprocess::offset_ptr<T> { internal.m_offset HPVM_AS(T) HPVM_RELATIVE(1); });

HPVM_MODEL(boost::circular_buffer<T, A> { m_buff, m_end, m_first, m_last, m_size HPVM_RING(A); });

HPVM_MODEL(boost::dynamic_bitset<Block> {
  bits = 8 * sizeof(Block);
  HPVM_REQUIRE(m_num_bits >= 0 && size(m_bits) == m_num_bits / bits + (m_num_bits % bits != 0));
});

// With Interprocess's allocators, its pointer is an `offset_ptr`.
HPVM_MODEL(boost::container::vector { HPVM_REQUIRE(!is_pointer(decltype(m_holder.m_start))); });
HPVM_MODEL(boost::container::vector<T, A> {
  m_holder.m_start HPVM_COUNT(m_holder.m_size) HPVM_STORAGE(A);
  m_holder.m_capacity HPVM_BECOMES(m_holder.m_size);
});

// Boost 1.74's buffer starts in one base and goes on in the next.
HPVM_MODEL(boost::container::small_vector<T, N, A> {
  is_small = m_holder.m_start == addressof(m_storage_start);
  room = (sizeof(*this) - offsetof(m_storage_start)) / sizeof(T);
  HPVM_REQUIRE(m_holder.m_size <= m_holder.m_capacity && (!is_small || m_holder.m_capacity <= room));
  m_holder.m_start HPVM_WHEN(is_small) HPVM_INSIDE(m_storage_start);
  m_storage_start HPVM_WHEN(is_small) HPVM_AS(T) HPVM_COUNT(m_holder.m_size) HPVM_ROOM(room);
  m_holder.m_start HPVM_WHEN(!is_small) HPVM_COUNT(m_holder.m_size) HPVM_STORAGE(A);
  m_holder.m_capacity HPVM_BECOMES(is_small ? m_holder.m_capacity : m_holder.m_size);
});
HPVM_MODEL(boost::container::small_vector<T, N, A> {
  is_small = m_holder.m_start == addressof(m_storage);
  room = sizeof(m_storage) / sizeof(T);
  HPVM_REQUIRE(m_holder.m_size <= m_holder.m_capacity && (!is_small || m_holder.m_capacity <= room));
  m_holder.m_start HPVM_WHEN(is_small) HPVM_INSIDE(m_storage);
  m_storage HPVM_WHEN(is_small) HPVM_AS(T) HPVM_COUNT(m_holder.m_size) HPVM_ROOM(room);
  m_holder.m_start HPVM_WHEN(!is_small) HPVM_COUNT(m_holder.m_size) HPVM_STORAGE(A);
  m_holder.m_capacity HPVM_BECOMES(is_small ? m_holder.m_capacity : m_holder.m_size);
});

HPVM_MODEL(boost::container::static_vector<T, N> {
  m_holder.storage HPVM_AS(T) HPVM_COUNT(m_holder.m_size) HPVM_ROOM(N);
});

// `flat_map`, `flat_set` and their kin have one, which keeps its elements in a vector.
HPVM_MODEL(boost::container::dtl::flat_tree<Value, KeyOf, Compare> {
  m_data.m_seq HPVM_SORTED(argument(KeyOf, 0), Compare);
});

// clang-format on

#endif
