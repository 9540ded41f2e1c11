// The four ordered containers. Their copies are valid red-black trees.
#include <algorithm>
#include <map>
#include <set>

#include "check.hpp"
#include "containers.hpp"

struct ByRemainder {
  int divisor;
  bool operator()(int left, int right) const { return left % divisor < right % divisor; }
};

using Set = std::set<char, std::greater<>, DeepCopyAlloc<char>>;

struct Ordered {
  Set set;
  std::multiset<int, ByRemainder, DeepCopyAlloc<int>> multiset{ByRemainder{7}};
  std::map<String, Set, std::less<>, DeepCopyAlloc<std::pair<const String, Set>>> map;
  std::multimap<int, String, std::less<>, DeepCopyAlloc<std::pair<const int, String>>> multimap;
};

static Vector<Ordered> make() {
  Vector<Ordered> all(35);
  for (int size = 0; size < 35; ++size) {
    for (int i = 0; i < size; ++i) {
      all[size].set.insert(static_cast<char>(i * 37));
      all[size].multiset.insert(i);
      all[size].map[long_text(i)] = all[size].set;
      all[size].multimap.emplace(i % 4, long_text(i));
    }
  }
  return all;
}

#ifdef _LIBCPP_VERSION
static bool is_red_black(const Set& set) {
  // The tree starts with its first node, and then the end node, which holds the root.
  std::__tree_node_base<void*>* root = nullptr;
  std::memcpy(static_cast<void*>(&root), reinterpret_cast<const char*>(&set) + 8, 8);
  return std::__tree_invariant(root);
}
#else
// The number of black nodes on each way down, or -1 if the ways disagree or two reds meet.
static int black_height(const std::_Rb_tree_node_base* node) {
  if (node == nullptr) {
    return 0;
  }
  const int height = black_height(node->_M_left);
  const bool is_red = node->_M_color == std::_S_red;
  const bool is_valid = height >= 0 && height == black_height(node->_M_right) &&
                        !(is_red && node->_M_parent->_M_color == std::_S_red);
  return is_valid ? height + static_cast<int>(!is_red) : -1;
}
static bool is_red_black(const Set& set) { return black_height(set.end()._M_node->_M_parent) >= 0; }
#endif

int main() {
  test::in_new_process<Vector<Ordered>>(
      [] {
        const auto all = make();
        return hpvm_do_snapshot(&all);
      },
      [](const Vector<Ordered>& all) {
        const auto expected = make();
        for (int size = 0; size < 35; ++size) {
          const Ordered& copy = all[size];
          CHECK(copy.set == expected[size].set && copy.multiset == expected[size].multiset);
          CHECK(copy.map == expected[size].map && copy.multimap == expected[size].multimap);
          CHECK(std::equal(copy.set.rbegin(), copy.set.rend(), expected[size].set.rbegin()));
          CHECK(copy.multiset.count(7) == expected[size].multiset.count(7));
          CHECK(is_red_black(copy.set));
          for (int i = 0; i <= size; ++i) {
            CHECK(copy.map.count(long_text(i)) == (i < size ? 1U : 0U));
          }
        }
      });

  test::here([] {
    const Set ascending{1, 2, 3, 4, 5, 6};
    const Set shuffled{4, 6, 1, 5, 3, 2};
    CHECK(test::same_bytes(hpvm_do_snapshot(&ascending).buf, hpvm_do_snapshot(&shuffled).buf));
  });
}
