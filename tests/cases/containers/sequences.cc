// deque, list and forward_list, at sizes around a deque's chunk.
#include <algorithm>
#include <deque>
#include <forward_list>
#include <list>
#include <queue>

#include "check.hpp"
#include "containers.hpp"

struct Large {
  char bytes[600];
  bool operator==(const Large& other) const { return bytes[599] == other.bytes[599]; }
};

template <class T>
using Deque = std::deque<T, DeepCopyAlloc<T>>;

struct Sequences {
  Deque<String> texts;
  Deque<char> characters;
  Deque<Large> large;
  std::list<String, DeepCopyAlloc<String>> list;
  std::forward_list<char, DeepCopyAlloc<char>> forward;
  std::queue<int, Deque<int>> queue;
};

static Vector<Sequences> make() {
  Vector<Sequences> all;
  for (const int size : {0, 1, 15, 16, 17, 32, 512, 513}) {
    Sequences& next = all.emplace_back();
    for (int i = 0; i < size; ++i) {
      next.texts.insert(i % 3 == 0 ? next.texts.begin() : next.texts.end(), long_text(i));
      next.characters.push_front(static_cast<char>(i));
      next.large.emplace_back().bytes[599] = static_cast<char>(i);
      next.list.push_back(long_text(i));
      next.forward.push_front(static_cast<char>(i));
      next.queue.push(i);
    }
  }
  return all;
}

template <class Container>
static bool same_both_ways(const Container& left, const Container& right) {
  return left == right && std::equal(left.rbegin(), left.rend(), right.rbegin(), right.rend());
}

int main() {
  test::in_new_process<Vector<Sequences>>(
      [] {
        const auto all = make();
        return hpvm_do_snapshot(&all);
      },
      [](const Vector<Sequences>& all) {
        const auto expected = make();
        CHECK(all.size() == expected.size());
        for (std::size_t i = 0; i < all.size(); ++i) {
          CHECK(same_both_ways(all[i].texts, expected[i].texts));
          CHECK(same_both_ways(all[i].characters, expected[i].characters));
          CHECK(same_both_ways(all[i].large, expected[i].large));
          CHECK(same_both_ways(all[i].list, expected[i].list));
          CHECK(all[i].forward == expected[i].forward && all[i].queue == expected[i].queue);
        }
        CHECK(all.back().texts[500] == expected.back().texts[500]);
      });
}
