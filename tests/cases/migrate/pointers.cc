// Sharing, cycles, interior pointers and weak pointers survive a change of every layout.
// flags: -Wno-c99-extensions
#include <algorithm>
#include <array>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "migrate.hpp"

int twice(int value) { return 2 * value; }

namespace v1 {
struct Node {
  int id;
  short cells[3];
  Node* next;
};
struct Extended : Node {
  int extra;
};
struct Graph {
  std::vector<Node> nodes;
  std::map<int, Node> by_id;
  std::list<int> queue;
  std::deque<int> log;
  std::string small, large;
  Node optional;
  std::array<int, 2> pair;
  std::unique_ptr<Node> owned, promoted;
  std::shared_ptr<Node> first, second, heir;
  std::shared_ptr<int> alias;
  std::weak_ptr<Node> watcher, expired;
  std::set<const Node*> visited;
  const Node *element, *value, *in_optional, *in_owned, *in_promoted;
  const int *field, *in_pair;
  const short* cell;
  const short* cells_end HPVM_COUNT(0);
  std::vector<Node>::const_iterator position, end;
  std::list<int>::const_iterator in_queue, queue_end;
  std::map<int, Node>::const_iterator entry, map_end;
  std::deque<int>::const_iterator in_log;
  std::string_view in_small, in_large;
  int count;
  Node* array HPVM_COUNT(count) HPVM_OWNS(delete[]);
  int (*function)(int);
  ~Graph() { delete[] array; }
};
struct Observed {
  std::vector<int> gone;
  std::unique_ptr<int> owner;
  int lost;
  const int* observer;
};
struct Span {
  std::vector<int> all;
  const int* some HPVM_COUNT(2);
};
struct Untyped {
  Node node;
  const void* something;
};
struct Typed : Untyped {};
struct Packet {
  short count;
  __extension__ short samples[] HPVM_COUNT(count);
};
struct Stream {
  const Packet* packet;
};
struct Arena {
  alignas(8) unsigned char bytes[64];
  Node* placed;
};
struct Slot {
  alignas(Node) unsigned char bytes[sizeof(Node)];
  Node* placed;
};
struct Pixel {
  char red, green;
};
struct Buffers {
  float* values;
  Pixel* pixels;
  const char* green;
};
struct Holder {
  std::vector<int> numbers;
};
struct Borrower {
  const Holder* holder;
  const int* number;
};
}  // namespace v1

namespace v2 {
struct Node {
  Node* next;
  long cells[4];
  long id;
};
struct Extended : Node {
  long extra;
};
struct Graph {
  int (*function)(int);
  Node* array HPVM_COUNT(count) HPVM_OWNS(delete[]);
  long count;
  std::string_view in_small, in_large;
  std::deque<int>::const_iterator in_log;
  std::map<long, Node>::const_iterator entry, map_end;
  std::list<long>::const_iterator in_queue, queue_end;
  std::vector<Node>::const_iterator position, end;
  const long* cells_end HPVM_COUNT(0);
  const long *field, *in_pair, *cell;
  const Node *element, *value, *in_optional, *in_owned, *in_promoted;
  std::set<const Node*> visited;
  std::weak_ptr<Node> watcher, expired;
  std::shared_ptr<long> alias;
  std::shared_ptr<Node> first, second, heir, promoted;
  std::unique_ptr<Node> owned;
  std::list<long> pair;
  std::optional<Node> optional;
  std::string small, large;
  std::deque<int> log;
  std::list<long> queue;
  std::map<long, Node> by_id;
  std::vector<Node> nodes;
  ~Graph() { delete[] array; }
};
struct Observed {
  const int* observer;
};
struct Span {
  std::list<int> all;
  const int* some HPVM_COUNT(2);
};
struct Untyped {
  Node node;
  const void* something;
};
struct Typed {
  Node node;
  const void* something HPVM_AS(Node);
};
struct Packet {
  long stamp;
  int count;
  __extension__ double samples[] HPVM_COUNT(count);
};
struct Stream {
  const Packet* packet;
};
struct HPVM_WAS(Node) Small {
  Small* next;
  short cells[3];
  int id;
};
struct Arena {
  Small* placed;
  alignas(8) unsigned char bytes[64];
};
struct Slot {
  Node* placed;
  alignas(Node) unsigned char bytes[sizeof(Node)];
};
struct Pixel {
  char green, red;
};
struct Buffers {
  const char* green;
  double* values;
  Pixel* pixels;
};
struct HPVM_WAS(Arena) Overfull {
  Node* placed;
  alignas(8) unsigned char bytes[64];
};
struct Borrower {
  const int* number;
};
struct HPVM_WAS(Borrower) Widened {
  const long* number;
};
}  // namespace v2

void fill(v1::Graph& graph) {
  graph.nodes = {{1, {1, 2, 3}, nullptr}, {2, {4, 5, 6}, nullptr}, {3, {}, nullptr}};
  graph.by_id = {{5, {5, {}, &graph.nodes[2]}}, {6, {6, {}, nullptr}}};
  graph.nodes[2].next = &graph.by_id[5];
  graph.queue = {7, 8};
  graph.log.assign(2000, 1);
  graph.log.push_front(0);
  graph.log[1500] = 9;
  graph.small = "short";
  graph.large = "a text that does not fit in place";
  graph.optional.id = 10;
  graph.pair = {11, 12};
  graph.owned = std::make_unique<v1::Node>(v1::Node{13, {}, nullptr});
  graph.promoted = std::make_unique<v1::Node>(v1::Node{14, {}, graph.owned.get()});
  graph.first = graph.second = std::make_shared<v1::Node>(v1::Node{15, {}, nullptr});
  graph.first->next = graph.first.get();
  graph.heir = std::make_shared<v1::Extended>(v1::Extended{{16, {}, nullptr}, 17});
  graph.alias = {graph.first, &graph.first->id};
  graph.watcher = graph.first;
  graph.expired = std::make_shared<v1::Node>();
  graph.array = new v1::Node[2]{{18, {}, nullptr}, {19, {}, graph.nodes.data()}};
  graph.count = 2;
  graph.element = &graph.nodes[1];
  graph.value = &graph.by_id[6];
  graph.in_optional = &graph.optional;
  graph.in_owned = graph.owned.get();
  graph.in_promoted = graph.promoted.get();
  graph.visited = {graph.element, graph.value, graph.in_owned, graph.array, graph.first.get()};
  graph.field = &graph.nodes[2].id;
  graph.in_pair = &graph.pair[1];
  graph.cell = &graph.nodes[1].cells[1];
  graph.cells_end = graph.nodes[1].cells + 3;
  graph.position = graph.nodes.begin() + 1;
  graph.end = graph.nodes.end();
  graph.in_queue = ++graph.queue.begin();
  graph.queue_end = graph.queue.end();
  graph.entry = graph.by_id.find(6);
  graph.map_end = graph.by_id.end();
  graph.in_log = graph.log.begin() + 1500;
  graph.in_small = std::string_view(graph.small).substr(1, 3);
  graph.in_large = std::string_view(graph.large).substr(28);
  graph.function = twice;
}

void verify(const v2::Graph& own) {
  const v2::Node& second = own.nodes[1];
  CHECK(own.nodes[2].next == &own.by_id.at(5) && own.by_id.at(5).next == &own.nodes[2]);
  CHECK(own.element == &second && own.value == &own.by_id.at(6) && own.field == &own.nodes[2].id);
  CHECK(own.cell == &second.cells[1] && *own.cell == 5 && own.cells_end == second.cells + 3);
  CHECK(own.optional && own.in_optional == &*own.optional && own.optional->id == 10);
  CHECK(own.in_pair == &own.pair.back() && *own.in_pair == 12);
  CHECK(own.in_owned == own.owned.get() && own.in_promoted == own.promoted.get());
  CHECK(own.promoted->next == own.owned.get() && own.promoted.use_count() == 1);
  CHECK(own.first == own.second && own.first->next == own.first.get());
  CHECK(own.first.use_count() == 3 && own.alias.get() == &own.first->id);
  CHECK(own.watcher.lock() == own.first && own.expired.expired());
  CHECK(static_cast<const v2::Extended&>(*own.heir).extra == 17);
  CHECK(own.array[1].id == 19 && own.array[1].next == own.nodes.data());
  CHECK(own.visited.count(own.element) && own.visited.count(own.value) &&
        own.visited.count(own.in_owned) && own.visited.count(own.array) &&
        own.visited.count(own.first.get()));
  CHECK(&*own.position == &second && own.end == own.nodes.end());
  CHECK(*own.in_queue == 8 && std::next(own.in_queue) == own.queue_end);
  CHECK(own.queue_end == own.queue.end() && own.map_end == own.by_id.end());
  CHECK(own.entry == own.by_id.find(6) && own.in_log - own.log.begin() == 1500 && *own.in_log == 9);
  CHECK(own.in_small.data() == own.small.data() + 1 && own.in_small == "hor");
  CHECK(own.in_large.data() == own.large.data() + 28 && own.function(4) == 8);
}

// A reader knows the classes that its own shared_ptrs may own.
std::shared_ptr<v2::Node> make_heir() { return std::make_shared<v2::Extended>(); }

int main() {
  v1::Graph graph{};
  fill(graph);
  test::migrates<v2::Graph>(graph, verify);

  v1::Observed observed{{1, 2}, std::make_unique<int>(3), 4, nullptr};
  test::migrates<v2::Observed>(observed, [](const auto& own) { CHECK(own.observer == nullptr); });
  CHECK(test::ok(test::as<v2::Observed>(observed)).buf->detail.bitmap == sizeof(HpvmBuf) + 8);
  for (const int* target :
       {&observed.gone[0], &observed.gone[1], &*observed.owner, &observed.lost}) {
    observed.observer = target;
    CHECK(test::is_refused_as<v2::Observed>(
        observed, {"`v1::Observed.observer` points into `v1::Observed.", "which is dropped"}));
  }

  v1::Span span{{1, 2, 3}, nullptr};
  span.some = &span.all[1];
  CHECK(test::is_refused_as<v2::Span>(span, {"`v1::Span.some`", "no longer lie side by side"}));

  v1::Typed typed{};
  typed.something = &typed.node;
  CHECK(test::is_refused_as<v2::Untyped>(static_cast<v1::Untyped&>(typed), {"with HPVM_AS"}));
  test::migrates<v2::Typed>(typed, [](const auto& own) { CHECK(own.something == &own.node); });

  auto* packet = static_cast<v1::Packet*>(hpvm_malloc(sizeof(v1::Packet) + 3 * sizeof(short)));
  packet->count = 3;
  std::fill_n(packet->samples, 3, -4);
  const auto stream = test::ok(test::as<v2::Stream>(v1::Stream{packet}));
  CHECK(stream.view()->packet->count == 3 && stream.view()->packet->samples[2] == -4);
  hpvm_free(packet);

  // A block of plain values has no type of its own.
  v1::Buffers buffers{static_cast<float*>(hpvm_calloc(3, sizeof(float))),
                      static_cast<v1::Pixel*>(hpvm_calloc(2, sizeof(v1::Pixel))), nullptr};
  buffers.values[2] = 2.5F;
  buffers.pixels[1] = {'r', 'g'};
  buffers.green = &buffers.pixels[1].green;
  const auto widened = test::ok(test::as<v2::Buffers>(buffers));
  const auto plain = widened.view();
  CHECK(plain->values[2] == 2.5 && plain->pixels[1].red == 'r');
  CHECK(plain->green == &plain->pixels[1].green);

  // Objects in bytes are converted where they lie, if they still fit.
  v1::Arena arena{};
  arena.placed = new (arena.bytes + 8) v1::Node{1, {2, 3, 4}, nullptr};
  arena.placed->next = new (arena.bytes + 32) v1::Node{5, {}, arena.placed};
  test::migrates<v2::Arena>(arena, [](const v2::Arena& own) {
    CHECK(static_cast<void*>(own.placed) == own.bytes + 8 && own.placed->cells[2] == 4);
    CHECK(own.placed->next->id == 5 && own.placed->next->next == own.placed);
  });
  CHECK(test::is_refused_as<v2::Overfull>(arena, {"has objects built in its bytes"}));
  // One that fills its array may grow with it.
  v1::Slot slot{};
  slot.placed = new (slot.bytes) v1::Node{1, {2, 3, 4}, nullptr};
  slot.placed->next = slot.placed;
  static_assert(sizeof(v2::Node) > sizeof(v1::Node));
  test::migrates<v2::Slot>(slot, [](const v2::Slot& own) {
    CHECK(static_cast<void*>(own.placed) == own.bytes && own.placed->cells[2] == 4);
    CHECK(own.placed->id == 1 && own.placed->next == own.placed);
  });

  // What only a dropped pointer has led to stays, if another leads into its storage.
  const auto holder = hpvm_new<v1::Holder>();
  holder->numbers = {5, 6};
  const v1::Borrower borrower{holder, &holder->numbers[1]};
  const auto borrowed = test::ok(test::as<v2::Borrower>(borrower));
  CHECK(*borrowed.view()->number == 6);
  CHECK(
      test::is_refused_as<v2::Widened>(borrower, {"`v1::Borrower.holder->numbers[]`", "dropped"}));
  hpvm_delete(holder);
}
