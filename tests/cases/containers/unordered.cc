// The four unordered containers, with hashes that are cached, trivial, and neither.
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "check.hpp"
#include "containers.hpp"

struct TextHash {
  std::size_t operator()(const String& text) const { return std::hash<std::string_view>()(text); }
};

struct SaltedHash {
  std::size_t salt;
  std::size_t operator()(int key) const noexcept { return static_cast<std::size_t>(key) * salt; }
};

template <class Key, class Value>
using Pairs = DeepCopyAlloc<std::pair<const Key, Value>>;

struct Unordered {
  std::unordered_set<short, std::hash<short>, std::equal_to<>, DeepCopyAlloc<short>> set;
  std::unordered_multiset<int, SaltedHash, std::equal_to<>, DeepCopyAlloc<int>> multiset{
      0, SaltedHash{31}};
  std::unordered_map<String, Vector<int>, TextHash, std::equal_to<>, Pairs<String, Vector<int>>>
      map;
  std::unordered_multimap<unsigned, String, std::hash<unsigned>, std::equal_to<>,
                          Pairs<unsigned, String>>
      multimap;
  std::unordered_map<double, char> reals;
};

static Vector<Unordered> make() {
  Vector<Unordered> all;
  for (const int size : {0, 1, 2, 13, 14, 500}) {
    Unordered& next = all.emplace_back();
    for (int i = 0; i < size; ++i) {
      next.set.insert(static_cast<short>(i * 1009));
      next.multiset.insert(i % 50);
      next.map[long_text(i)] = {i, i};
      next.multimap.emplace(0xF0000000U + static_cast<unsigned>(i % 40), long_text(i));
      next.reals[i * 0.5] = 'r';
    }
    next.map.erase(long_text(1));
  }
  return all;
}

// Equality looks each element of one side up in the other.
template <class Table>
static bool same(const Table& copy, const Table& expected) {
  std::size_t in_buckets = 0;
  for (std::size_t bucket = 0; bucket < copy.bucket_count(); ++bucket) {
    in_buckets += copy.bucket_size(bucket);
  }
  return copy == expected && expected == copy && in_buckets == copy.size() &&
         copy.max_load_factor() == 1.0F;
}

int main() {
  test::in_new_process<Vector<Unordered>>(
      [] {
        const auto all = make();
        return hpvm_do_snapshot(&all);
      },
      [](const Vector<Unordered>& all) {
        const auto expected = make();
        for (std::size_t i = 0; i < expected.size(); ++i) {
          CHECK(same(all[i].set, expected[i].set) && same(all[i].multiset, expected[i].multiset));
          CHECK(same(all[i].map, expected[i].map) && same(all[i].multimap, expected[i].multimap));
          CHECK(same(all[i].reals, expected[i].reals) && all[i].map.count(long_text(1)) == 0);
        }
      });
}
