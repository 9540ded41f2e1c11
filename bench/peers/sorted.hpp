// For the formats that have no map, and look keys up in a sorted array.
#ifndef BENCH_PEERS_SORTED_HPP
#define BENCH_PEERS_SORTED_HPP

#include <algorithm>

#include "../workloads.hpp"

namespace bench {

using Sorted = std::vector<std::pair<std::uint64_t, const std::string*>>;

// Its memory is kept for the next call.
inline const Sorted& sorted(const Map& map) {
  static Sorted entries;
  entries.clear();
  for (const auto& [key, text] : map.entries) {
    entries.emplace_back(key, &text);
  }
  std::sort(entries.begin(), entries.end(),
            [](const auto& left, const auto& right) { return left.first < right.first; });
  return entries;
}

// The digest of a map whose entry number `i` has the key `key(i)` and the text `text(i)`.
template <class Key, class Text>
Digest digest_of_sorted(std::uint32_t size, Key key, Text text) {
  Digest all = 0;
  for (std::uint32_t i = 0; i < size; ++i) {
    all += mix_all(key(i), text(i));
  }
  for (std::size_t index = 0; index < lookups; ++index) {
    const std::uint64_t wanted = key_number(index);
    std::uint32_t first = 0;
    for (std::uint32_t count = size; count > 1; count -= count / 2) {
      first += key(first + count / 2) <= wanted ? count / 2 : 0;
    }
    all += index * text(first).size();
  }
  return all;
}

}  // namespace bench

#endif
