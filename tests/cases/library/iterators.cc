// Iterators that are members keep their places, the end included.
// warns: `Stray.position` is an iterator of a container that is not in the snapshot
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "check.hpp"

template <class Container>
struct Cursors {
  std::vector<typename Container::const_iterator> all;
  typename Container::iterator first;
  Container container;
};

template <class Container, class Add>
static void run(Add add) {
  for (const int size : {0, 1500}) {
    test::in_new_process<Cursors<Container>>(
        [&] {
          Cursors<Container> root;
          for (int i = 0; i < size; ++i) {
            add(root.container, i);
          }
          for (auto at = root.container.cbegin(); at != root.container.cend(); ++at) {
            root.all.push_back(at);
          }
          root.all.push_back(root.container.cend());
          root.first = root.container.begin();
          return hpvm_do_snapshot(&root);
        },
        [](Cursors<Container>& root) {
          CHECK(root.first == root.container.begin() && root.all.back() == root.container.cend());
          auto expected = root.container.cbegin();
          for (std::size_t i = 0; i + 1 < root.all.size(); ++i) {
            CHECK(root.all[i] == expected && *root.all[i] == *expected);
            CHECK(std::next(root.all[i]) == ++expected);
          }
        },
        test::Bytes::vary);
  }
}

struct Stray {
  std::list<int>::iterator position;
};

int main() {
  const auto back = [](auto& container, int i) { container.push_back(static_cast<char>(i % 3)); };
  const auto front = [](auto& container, int i) { container.push_front(i); };
  const auto pairs = [](auto& container, int i) { container.emplace(i * 7, "value"); };
  run<std::vector<long>>(back);
  run<std::vector<bool>>(back);
  run<std::string>(back);
  run<std::deque<int>>(front);
  run<std::list<int>>(front);
  run<std::forward_list<int>>(front);
  run<std::map<int, std::string>>(pairs);
  run<std::unordered_map<int, std::string>>(pairs);
  run<std::set<int>>([](auto& container, int i) { container.insert(i); });

  test::here([] {
    std::list<int, std::allocator<int>> list{1};
    const Stray stray{list.begin()};
    CHECK(hpvm_do_snapshot(&stray).buf->untracked_pointers() == 1);
  });
}
