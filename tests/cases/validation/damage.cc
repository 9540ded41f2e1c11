// Each kind of damage is refused, with the field that has it.
// flags: -fno-strict-aliasing
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "check.hpp"

#ifdef _LIBCPP_VERSION
constexpr bool is_gnu = false;
#else
constexpr bool is_gnu = true;
#endif

struct Shape {
  virtual ~Shape() = default;
  virtual int sides() const = 0;
  std::unique_ptr<Shape> inner;
};
struct Square : Shape {
  int sides() const override { return 4; }
};
struct Unrelated {
  virtual ~Unrelated() = default;
  long room = 0;
};

struct Node {
  long id;
  Node* next;
};

struct Hooked {
  const Node* nodes;
};
template <>
void hpvm_snapshot_custom<Hooked>(HpvmBuf& buf, Hooked* dst_obj, Hooked* original_obj) {
  buf.copy_array(dst_obj->nodes, original_obj->nodes, 2);
}

struct Root {
  bool flag = true;
  std::vector<long> numbers{1, 2, 3}, others{4, 5, 6};
  std::string short_text = "short", long_text = std::string(40, 'l');
  std::list<int> list{1, 2, 3};
  std::set<int> set{1, 2, 3, 4, 5, 6, 7};
  std::unordered_map<int, int> table{{1, 1}, {2, 2}, {3, 3}}, no_table;
  std::deque<int> deque{1, 2};
  std::optional<int> maybe = 1;
  std::variant<int, float> either;
  std::unique_ptr<Node> owned = std::make_unique<Node>(), also_owned = std::make_unique<Node>();
  std::shared_ptr<long> shared = std::make_shared<long>(), also_shared = shared;
  std::unique_ptr<Shape> shape = std::make_unique<Square>(), no_shape;
  Unrelated unrelated;
  Node node{1, &node};
  double* real = nullptr;
  int count = 2;
  const short* counted HPVM_COUNT(count) = nullptr;
  const char* name HPVM_STRING = "name";
  std::string_view view = long_text;
  Hooked hooked{};
  Node* end = &node;
  std::list<int>::iterator place = list.begin();
  std::shared_ptr<char> letter = std::make_shared<char>();
};

template <class Word = std::uintptr_t, class T>
static Word& word(const T& object, std::ptrdiff_t index = 0) {
  return reinterpret_cast<Word*>(const_cast<T*>(&object))[index];
}

static std::uintptr_t address(const void* object) {
  return reinterpret_cast<std::uintptr_t>(object);
}

// `damage` changes a snapshot that is in use. A copy of its bytes is then opened.
template <class Damage>
static hpvm::Error open_damaged(Damage damage, bool is_trusted = false) {
  static const short counted[] = {1, 2};
  static const Node nodes[2] = {};
  Root root;
  root.counted = counted;
  root.hooked.nodes = nodes;
  root.shape->inner = std::make_unique<Square>();
  const auto snapshot = hpvm_do_snapshot(&root);
  damage(*use_on_device<Root>(snapshot.buf), snapshot.buf->detail);
  __asm__ volatile("" ::: "memory");
  const std::size_t size = snapshot.buf->total_size();
  void* copy = std::memcpy(hpvm_aligned_alloc(64, size), snapshot.buf, size);
  const hpvm::Error error = hpvm::open<Root>(copy, size, {0, is_trusted}).error();
  CHECK(error.code() == hpvm::ErrorCode::ok || std::memcmp(copy, snapshot.buf, size) == 0);
  hpvm_free(copy);
  return error;
}

static void expect(const hpvm::Error& error, const char* field, const char* problem, int line) {
  const bool is_named =
      test::contains(error.message(), field) && test::contains(error.message(), problem);
  test::check(is_named && error.code() == hpvm::ErrorCode::damaged, problem, __FILE__, line);
}

#define REFUSED(field, problem, ...)                                                             \
  expect(open_damaged([]([[maybe_unused]] Root& root, [[maybe_unused]] hpvm_dc_header& header) { \
           __VA_ARGS__;                                                                          \
         }),                                                                                     \
         field, problem, __LINE__)

static std::uint64_t* table(hpvm_dc_header& header, std::uint64_t word) {
  return reinterpret_cast<std::uint64_t*>(reinterpret_cast<char*>(&header) + header.bitmap) + word;
}
static std::uint64_t* symbols(hpvm_dc_header& header) {
  return table(header, (header.bitmap + 511) / 512);
}

static void containers() {
  REFUSED("Root.numbers", "out of bounds", word(root.numbers, 2) += 1 << 20);
  REFUSED("Root.numbers", "misaligned", word(root.numbers, 0) += 4);
  REFUSED("Root.numbers", "do not agree", word(root.numbers, 1) += 8);
  REFUSED("Root.numbers", "do not agree", word(root.numbers, 1) -= 4);
  REFUSED(
      "Root.others", "overlaps",
      for (const int index : {0, 1, 2}) { word(root.others, index) = word(root.numbers, index); });
  REFUSED("Root.short_text", "no terminator", root.short_text[5] = 'x');
  REFUSED("Root.long_text", "no terminator", root.long_text[40] = 'x');
  REFUSED("Root.long_text", "do not agree", word(root.long_text, 1) += 8);
  REFUSED("Root.list", "number of nodes", ++word(root.list, 2));
  REFUSED("Root.list", "links do not agree",
          word(root.list, is_gnu ? 1 : 0) = word(root.list, is_gnu ? 0 : 1));
  REFUSED("Root.list", "overlaps", auto& next = word(root.list.back(), is_gnu ? -2 : -1);
          next = word(root.list, is_gnu ? 0 : 1));
  REFUSED("Root.set", "number of nodes", ++word(root.set, is_gnu ? 5 : 2));
  REFUSED("Root.set", "not a balanced tree", word<char>(*root.set.begin(), is_gnu ? -32 : -4) ^= 1);
  REFUSED("Root.set", "links do not agree",
          word(root.set, is_gnu ? 3 : 0) = word(root.set, is_gnu ? 2 : 1));
  REFUSED("Root.table", "buckets",
          word(*reinterpret_cast<char*>(word(root.table)), 1) = word(root.table, 2) + 8);
  REFUSED("Root.table", "buckets", word<int>(*root.table.begin(), is_gnu ? 0 : -2) += 1);
  REFUSED("Root.table", "number of nodes", --word(root.table, 3));
  REFUSED("Root.table", "max_load_factor", word<float>(root.table, 8) = 1e-20F);
  // Such a table doubles its buckets at each insertion. Under libc++ it is one that was left out.
  if (is_gnu) {
    REFUSED("Root.no_table", "max_load_factor", word<float>(root.no_table, 8) = 0);
  }
  REFUSED("Root.deque", "do not agree", word(root.deque, is_gnu ? 6 : 5) += 4096);
}

static void values_and_pointers() {
  REFUSED("Root.flag", "neither true nor false", word<char>(root.flag) = 2);
  REFUSED("Root.maybe", "discriminant", word<char>(root.maybe, 4) = 2);
  REFUSED("Root.either", "discriminant", word<char>(root.either, 4) = 2);
  REFUSED("Root.also_owned", "overlaps", word(root.also_owned) = word(root.owned));
  REFUSED("Root.owned", "overlaps", word(root.owned) = address(&root.node));
  REFUSED("Root.also_shared", "counts are wrong",
          --word<int>(*reinterpret_cast<char*>(word(root.shared, 1)), 2));
  REFUSED("Root.shared", "control block", word(root.shared, 1) = address(&root.node));
  REFUSED("Root.node.next", "does not point to a `Node`",
          word(root.node.next) = address(root.numbers.data()));
  REFUSED("Root.node.next", "does not point to a `Node`", root.node.next = &root.node + 1);
  REFUSED("Root.node.next", "out of bounds", word(root.node.next) = address(&header) + 8);
  REFUSED("Root.end", "does not point to a `Node`", word(root.end) = address(root.numbers.data()));
  REFUSED("Root.end", "does not point to a `Node`", ++root.end);
  REFUSED("Root.place", "neither at a node nor at the end", word(root.place) = address(&root.node));
  REFUSED("Root.letter", "does not point to a `char`", ++word(root.letter));
  REFUSED("Root.real", "does not point to a `double`", word(root.real) = address(&root.node.id));
  REFUSED("Root.counted", "does not point to 3 of `short`", ++root.count);
  REFUSED("Root.counted", "negative", root.count = -1);
  REFUSED("Root.name", "no terminator", word<char>(*root.name, 4) = '!');
  REFUSED("Root.view", "does not point to 99 of", root.view = std::string_view(&root.view[0], 99));
  REFUSED("Root.hooked.nodes", "does not point to a `Node`", word(root.hooked.nodes) += 8);
  REFUSED("Node.next", "out of bounds", word(root.hooked.nodes[1].next) = 1);
}

static void classes_and_tables() {
  REFUSED("Root.no_shape", "to itself", word(root.no_shape) = word(root.shape));
  REFUSED("Root.no_shape", "to itself", word(root.no_shape) = address(&root.unrelated));
  REFUSED("", "own each other", word(root.shape->inner->inner) = word(root.shape);
          word(root.shape) = 0);
  REFUSED("Root.unrelated", "vtable id",
          symbols(header)[1] = symbols(header)[2 * header.symbols - 1]);
  REFUSED("", "vtable id", symbols(header)[1] += 8);
  REFUSED("", "bitmap", *table(header, 0) |= 1 << 16);
  REFUSED("", "bitmap", *table(header, 0) &= *table(header, 0) - 1);
  REFUSED("", "root", header.root += 8);
  REFUSED("", "relocated", header.uses = 1U << 31);
}

int main() {
  test::require_ok(open_damaged([](Root&, hpvm_dc_header&) {}));
  // Values may change, and raw pointers may move to other objects of their type.
  test::require_ok(open_damaged([](Root& root, hpvm_dc_header&) {
    root.numbers[1] = -1;
    root.maybe.reset();
    root.node.next = root.owned.get();
    root.place = root.list.end();
    root.numbers.swap(root.others);
  }));
  test::require_ok(
      open_damaged([](Root& root, hpvm_dc_header&) { word<char>(root.flag) = 2; }, true));
  containers();
  values_and_pointers();
  classes_and_tables();
}
