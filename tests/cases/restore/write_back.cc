// write_back stores changed values into the original, or refuses and alters nothing.
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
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

int main() {
  values();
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
