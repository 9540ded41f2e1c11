// write_back stores changed values into the original, or refuses and alters nothing.
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "check.hpp"

struct Node {
  int value;
  Node* next;
};

struct Scaled {
  int doubled, plain;
};
template <>
void hpvm_snapshot_custom<Scaled>(HpvmBuf& /*buf*/, Scaled* dst_obj, Scaled* original_obj) {
  dst_obj->doubled = 2 * original_obj->doubled;
}

struct World {
  World() {
    roomy.reserve(100);
    numbers.reserve(100);
    deque.pop_front();
  }
  World(const World&) = delete;
  ~World() { hpvm_delete(node.next); }

  int first = 1;
  unsigned low : 3, high : 4;
  std::vector<int> numbers{1, 2, 3};
  std::string roomy = "short", text = std::string(40, 't');
  std::deque<int> deque = std::deque<int>(3000, 1);
  std::list<int> list{1, 2};
  std::vector<bool> bits = std::vector<bool>(10, true);
  std::map<std::string, int> map{{std::string(30, 'k'), 1}, {"short", 2}};
  std::optional<int> number;
  std::optional<std::string> name;
  std::shared_ptr<int> shared = std::make_shared<int>(1);
  Node node{1, hpvm_new<Node>(Node{2, nullptr})};
  const char* literal = "literal";
  int secret HPVM_SKIP = 5;
  Scaled scaled{1, 1};
};

static std::unique_ptr<World> make() {
  auto world = std::make_unique<World>();
  world->low = world->high = 1;
  return world;
}

template <class Change>
static bool is_refused(const char* text, Change change) {
  const auto world = make();
  const auto snapshot = hpvm_do_snapshot(world.get());
  const auto view = snapshot.view();
  view->first = view->numbers[0] = view->list.back() = view->node.next->value = 9;
  change(*view, *world);
  const auto before = hpvm_do_snapshot(world.get());
  const auto result = hpvm::write_back(snapshot, world.get());
  return test::fails(result, hpvm::ErrorCode::shape_changed, text) &&
         test::same_bytes(before.buf, hpvm_do_snapshot(world.get()).buf);
}

static void values() {
  const auto world = make();
  const auto snapshot = hpvm_do_snapshot(world.get());
  const int* storage = world->numbers.data();
  {
    const auto view = snapshot.view();
    view->high = 9;
    view->bits[3] = false;
    view->numbers[2] = view->deque[2000] = view->list.front() = view->map.at("short") = 7;
    view->roomy[0] = view->text[39] = 'X';
    view->number = *view->shared = view->node.next->value = view->scaled.plain = 8;
  }
  test::ok(hpvm::write_back(snapshot, world.get()));
  CHECK(world->bits[2] && !world->bits[3]);
  CHECK(world->low == 1 && world->high == 9 && world->first == 1 && world->secret == 5);
  CHECK(world->numbers == std::vector<int>{1, 2, 7} && world->numbers.data() == storage &&
        world->numbers.capacity() == 100);
  CHECK(world->deque[1999] == 1 && world->deque[2000] == 7 && world->list.front() == 7 &&
        world->map.at("short") == 7);
  CHECK(world->roomy == "Xhort" && world->text.back() == 'X' && world->number == 8 &&
        *world->shared == 8);
  CHECK(world->node.next->value == 8 && world->scaled.doubled == 1 && world->scaled.plain == 8);
  CHECK(
      test::fails(hpvm::write_back(snapshot, nullptr), hpvm::ErrorCode::invalid_argument, "null"));
}

struct Row {
  std::string name;
  std::vector<int> numbers;
  unsigned char low : 3, high : 5;
};

struct Link {
  std::unique_ptr<Row> row;
  std::unique_ptr<Link> next;
};

struct Invented {
  std::vector<int> numbers;
};
template <>
void hpvm_snapshot_custom<Invented>(HpvmBuf& buf, Invented* dst_obj, Invented* /*original_obj*/) {
  buf.copy(dst_obj->numbers, std::vector<int>{1, 2});
}

struct Table {
  std::vector<Row> rows;
  std::unique_ptr<Link> chain;
  std::set<std::vector<std::string>> keys{{std::string(40, 'k')}};
  Invented invented;
};

// Calls `visit` with each row and its number.
template <class Visit>
static void for_each_row(Table& table, Visit visit) {
  int number = 0;
  for (Row& row : table.rows) {
    visit(row, number++);
  }
  for (Link* link = table.chain.get(); link != nullptr; link = link->next.get()) {
    visit(*link->row, number++);
  }
}

// No raw pointer leads into this storage, and there is more of it than is compared in one turn.
static void many_parts() {
  Table table;
  table.rows.resize(100);
  for (int count = 0; count < 100; ++count) {
    table.chain = std::make_unique<Link>(Link{std::make_unique<Row>(), std::move(table.chain)});
  }
  for_each_row(table, [](Row& row, int number) {
    // Some short texts lie outside their strings.
    row.name.reserve(number % 3 == 0 ? 100 : 0);
    row.name.assign(number % 2 == 0 ? 5 : 50, 'a');
    row.numbers.assign(3, number);
  });
  const auto snapshot = hpvm_do_snapshot(&table);
  const auto view = snapshot.view();
  for_each_row(*view, [](Row& row, int number) {
    row.name[4] = 'b';
    row.numbers[1] = -number;
    row.low = 5;
    row.high = 17;
  });

  char& in_key = const_cast<char&>(view->keys.begin()->front()[39]);
  in_key = 'z';
  CHECK(test::fails(hpvm::write_back(snapshot, &table), hpvm::ErrorCode::shape_changed, "a key"));
  in_key = 'k';
  view->invented.numbers[1] = 3;
  CHECK(test::fails(hpvm::write_back(snapshot, &table), hpvm::ErrorCode::shape_changed, "made up"));
  view->invented.numbers[1] = 2;
  CHECK(table.rows[1].numbers[1] == 1);

  test::ok(hpvm::write_back(snapshot, &table));
  for_each_row(table, [](const Row& row, int number) {
    CHECK(row.name.substr(0, 5) == "aaaab" && row.low == 5 && row.high == 17);
    CHECK(row.numbers == std::vector<int>{number, -number, number});
  });
}

int main() {
  values();
  many_parts();
  CHECK(is_refused("numbers of objects", [](World&, World& world) { world.numbers.resize(9); }));
  CHECK(is_refused("`World.numbers` has another size",
                   [](World&, World& world) { world.numbers.push_back(4); }));
  CHECK(is_refused("`World.numbers` has another size",
                   [](World& view, World&) { view.numbers.pop_back(); }));
  CHECK(is_refused("`World.roomy` has another size",
                   [](World& view, World&) { view.roomy = "longer"; }));
  CHECK(is_refused("`Node.next` points elsewhere",
                   [](World& view, World&) { view.node.next->next = &view.node; }));
  CHECK(is_refused("`World.list`", [](World& view, World&) { view.list.reverse(); }));
  CHECK(is_refused("`World.name` has another alternative",
                   [](World&, World& world) { world.name = "name"; }));
  const auto spoil = [](const std::string& key) { const_cast<char&>(key[0]) = 'z'; };
  CHECK(is_refused("a key", [&](World& view, World&) { spoil(view.map.begin()->first); }));
  CHECK(is_refused("a key", [&](World& view, World&) { spoil(view.map.rbegin()->first); }));
  CHECK(is_refused("string literal",
                   [](World& view, World&) { const_cast<char&>(*view.literal) = 'L'; }));
  CHECK(is_refused("was skipped", [](World& view, World&) { view.secret = 1; }));
  CHECK(is_refused("hook has worked out", [](World& view, World&) { view.scaled.doubled = 1; }));
}
