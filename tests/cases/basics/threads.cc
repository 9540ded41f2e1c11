// A large graph gives the same bytes on any number of threads, whatever its shape.
#include "check.hpp"

#include <array>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <unordered_map>
#include <valarray>
#include <variant>
#include <vector>

std::minstd_rand dice(1);

struct Padded {
  short number;
  char letter;
};

struct alignas(128) Wide {
  int number = 7;
};

struct Poor {
  std::size_t operator()(int key) const { return static_cast<std::size_t>(key) % 100; }
};

// It has every kind of pointer into itself, and into what it owns.
struct Item {
  std::string name = std::string(dice() % 40, 'n');
  std::list<std::string> list = std::list<std::string>(dice() % 3, name);
  std::forward_list<int> forward = std::forward_list<int>(dice() % 3, 5);
  std::map<int, std::string> map;
  std::unordered_map<int, int> table;
  std::vector<bool> bits = std::vector<bool>(dice() % 100, true);
  std::optional<std::deque<int>> queue;
  std::variant<int, std::vector<Wide>> wide;

  Item() {
    for (auto count = dice() % 3; count > 0; --count) {
      map[static_cast<int>(count)] = name;
      table[static_cast<int>(count)] = 1;
    }
    if (dice() % 9 == 0) {
      queue.emplace(dice() % 200, 3);
      wide = std::vector<Wide>(dice() % 3);
    }
  }
  bool operator==(const Item& other) const {
    return name == other.name && list == other.list && forward == other.forward &&
           map == other.map && table == other.table && bits == other.bits && queue == other.queue &&
           wide.index() == other.wide.index();
  }
};

// Slices of these are measured, and then written in place.
struct Flat {
  char tag = 'f';
  std::array<std::string, 2> names = {std::string(dice() % 50, 'a'), std::string(dice() % 30, 'b')};
  std::u16string wide = std::u16string(dice() % 30, u'w');
  std::vector<Padded> padded = std::vector<Padded>(dice() % 9000 == 0 ? 20000 : dice() % 4);

  Flat() { names[1].reserve(dice() % 99); }
};

// These only look as if they could be.
struct Skipping {
  std::string skipped HPVM_SKIP = std::string(40, 's');
};
using Maybe = std::optional<std::string>;

struct Node {
  long value = 0;
  std::string name = std::string(dice() % 20, 'x');
  std::unique_ptr<Node> left, right;
  std::vector<Node> more;
};

// Its sides are of very different sizes.
void grow(Node& node, long first, long count) {
  node.value = first;
  const long before = static_cast<long>(dice()) % count;
  if (before > 0) {
    grow(*(node.left = std::make_unique<Node>()), first + 1, before);
  }
  if (before + 1 < count) {
    grow(dice() % 4 == 0 ? node.more.emplace_back() : *(node.right = std::make_unique<Node>()),
         first + 1 + before, count - before - 1);
  }
}

bool counts_on(const Node& node, long& next) {
  const bool is_next = node.value == next++;
  return is_next && (!node.left || counts_on(*node.left, next)) &&
         (!node.right || counts_on(*node.right, next)) &&
         (node.more.empty() || counts_on(node.more[0], next));
}

struct World {
  std::vector<Item> items = std::vector<Item>(6000);
  std::vector<Flat> flat = std::vector<Flat>(20000);
  std::vector<Skipping> skipping = std::vector<Skipping>(5000);
  std::vector<Maybe> maybe = std::vector<Maybe>(5000, std::string(40, 'm'));
  Node tree;
  std::vector<std::vector<double>> rows;
  std::vector<std::vector<Padded>> padded;
  std::vector<std::unique_ptr<std::array<std::string, 3000>>> large_objects;
  std::vector<std::unique_ptr<long>> boxes;
  std::vector<std::unordered_map<long, std::string>> tables = decltype(tables)(2);
  std::unordered_map<int, int, Poor> crowded;
  std::valarray<float> numbers = std::valarray<float>(1.5F, 700000);

  World() {
    grow(tree, 0, 40000);
    for (int i = 0; i < 60; ++i) {
      rows.emplace_back(dice() % 20000, i);
    }
    for (int i = 0; i < 3; ++i) {
      padded.emplace_back(30001 + i, Padded{1, 'p'});
      large_objects.push_back(std::make_unique<std::array<std::string, 3000>>());
      large_objects.back()->fill(std::string(static_cast<std::size_t>(15 * i), 'o'));
    }
    for (int i = 0; i < 30000; ++i) {
      boxes.push_back(std::make_unique<long>(i));
      tables[i % 2][static_cast<long>(dice()) - 1000000000] = std::to_string(i);
    }
    for (int i = 0; i < 5000; ++i) {
      crowded[i] = -i;
      maybe[i / 2].reset();
    }
  }
};

void check_equal(const World& copy, const World& world) {
  long nodes = 0;
  CHECK(counts_on(copy.tree, nodes) && nodes == 40000);
  CHECK(copy.items == world.items && copy.rows == world.rows && copy.tables == world.tables);
  CHECK(std::equal(copy.crowded.begin(), copy.crowded.end(), world.crowded.begin(),
                   world.crowded.end()));
  CHECK(copy.crowded.at(4321) == -4321 && copy.numbers[699999] == 1.5F &&
        *copy.boxes.back() == 29999);
  CHECK(copy.flat.back().names == world.flat.back().names &&
        copy.flat[9999].wide == world.flat[9999].wide);
  CHECK(copy.skipping.back().skipped.empty() && copy.maybe == world.maybe);
  CHECK(copy.padded[2].back().letter == 'p' && *copy.large_objects[2] == *world.large_objects[2]);
}

int main() {
  World world;
  const auto alone = hpvm_do_snapshot(&world);
  hpvm::Snapshot<World> shared;
  for (const unsigned threads : {2, 7, 0}) {
    hpvm::set_threads(threads);
    test::ok(hpvm::snapshot_into(shared, &world));
    CHECK(test::same_bytes(alone.buf, shared.buf));
    check_equal(*test::ok(hpvm::open<World>(shared.buf, shared.buf->total_size())), world);
    CHECK(test::same_bytes(alone.buf, shared.buf));
  }

  *shared.view()->boxes[20000] = -1;
  test::ok(hpvm::write_back(shared, &world));
  CHECK(*world.boxes[20000] == -1);

  test::aborts_with("has left the buffer", [&] {
    hpvm::set_threads(3);
    shared.view()->boxes[29000].swap(world.boxes[0]);
  });
}
