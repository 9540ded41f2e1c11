// Raw pointers into a container's storage, met before the container and after it. The spare
// capacity is poisoned, so scanning it would crash.
#include <deque>
#include <list>
#include <map>

#include "check.hpp"
#include "containers.hpp"

struct Item {
  String name;
  int id;
};

template <template <class> class Alloc>
struct Owner {
  std::vector<Item, Alloc<Item>> items;
  std::vector<Item, Alloc<Item>> none;
  std::deque<int, Alloc<int>> queue;
  std::list<Item, Alloc<Item>> list;
  std::map<int, Item, std::less<>, Alloc<std::pair<const int, Item>>> map;
  std::basic_string<char, std::char_traits<char>, Alloc<char>> texts[3];
  std::vector<unsigned char, Alloc<unsigned char>> bytes;
};

struct Cursors {
  Item *first, *end, *none;
  int *field, *queued;
  Item *listed, *mapped;
  const char* texts[3];
  float* cast;
};

template <class Owner>
struct Root {
  Cursors before;
  Owner* owner;
  Cursors after;
};

__attribute__((no_sanitize("address"))) static void poison(Item* spare, std::size_t count) {
  auto* bytes = reinterpret_cast<volatile unsigned char*>(spare);
  for (std::size_t i = 0; i < count * sizeof(Item); ++i) {
    bytes[i] = 0xEE;
  }
}

template <class Owner>
static Cursors cursors(Owner& owner) {
  return {owner.items.data(),
          owner.items.data() + owner.items.size(),
          owner.none.data(),
          &owner.items[1].id,
          &owner.queue[290],
          &owner.list.back(),
          &owner.map.at(2),
          {owner.texts[0].c_str() + 1, owner.texts[1].c_str() + 40, owner.texts[2].c_str() + 2},
          reinterpret_cast<float*>(owner.bytes.data() + 4)};
}

template <class Owner>
static void run() {
  test::in_new_process<Root<Owner>>(
      [] {
        auto& owner = *hpvm_new<Owner>();
        owner.items.reserve(8);
        owner.items.push_back({long_text(0), 0});
        owner.items.push_back({long_text(1), 1});
        poison(owner.items.data() + 2, 6);
        owner.none.reserve(1);
        poison(owner.none.data(), 1);
        owner.queue.resize(300, 7);
        owner.queue.push_front(6);
        owner.list = {{"a", 2}, {long_text(3), 3}};
        owner.map = {{1, {"b", 4}}, {2, {long_text(5), 5}}};
        owner.texts[0] = "short";
        owner.texts[1].assign(40, 'x');
        owner.texts[2].assign(40, 'y').resize(3);
        owner.bytes.resize(8);
        const Root<Owner> root{cursors(owner), &owner, cursors(owner)};
        return hpvm_do_snapshot(&root);
      },
      [](const Root<Owner>& root) {
        const Cursors expected = cursors(*root.owner);
        CHECK(std::memcmp(&root.before, &expected, sizeof expected) == 0);
        CHECK(std::memcmp(&root.after, &expected, sizeof expected) == 0);
        CHECK(root.before.first[1].name == long_text(1) && root.before.mapped->id == 5);
      });
}

int main() {
  run<Owner<DeepCopyAlloc>>();
  run<Owner<std::allocator>>();
}
