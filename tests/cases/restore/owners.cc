// restore allocates as the program's own code frees, or as its annotations say, and makes
// capacities and use counts true. The memory checkers find a mismatch, an overrun or a leak.
// valgrind
#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "check.hpp"

#define DROP_ARRAY(array) delete[] (array)

static int in_pool = 0;

namespace pool {
// Its blocks are none of malloc's.
void* take(std::size_t size) {
  char* const block = static_cast<char*>(std::malloc(size + 16));
  return ++in_pool, block + 16;
}
void give(void* block) { --in_pool, std::free(static_cast<char*>(block) - 16); }
}  // namespace pool

static void discard(void* block) { std::free(block); }

static std::string text(char letter) { return std::string(40, letter); }

struct Shape {
  virtual ~Shape() = default;
  std::string name = text('s');
};

// Nothing is stated here.
struct Arrays {
  Arrays() = default;
  Arrays(const Arrays&) = delete;
  ~Arrays() {
    clear();
    shape->~Shape();
    std::free(static_cast<void*>(shape));
  }
  void clear() {
    discard(from_malloc);
    char* const old = letters;
    DROP_ARRAY(old);
    delete[] names;
    delete single;
  }

  double* from_malloc HPVM_COUNT(3) = static_cast<double*>(std::calloc(3, sizeof(double)));
  char* letters HPVM_STRING = new char[2]{'a'};
  std::string* names HPVM_COUNT(2) = new std::string[2]{text('a'), text('b')};
  int* single HPVM_COUNT(1) = new int(4);
  Shape* shape = new (std::malloc(sizeof(Shape))) Shape;
};

template <class T>
class Stack {
 public:
  Stack() = default;
  Stack(const Stack&) = delete;
  ~Stack() {
    std::destroy_n(items_, size_);
    std::allocator<T>().deallocate(items_, capacity_);
  }
  void push(const T& item) {
    CHECK(size_ < capacity_);
    new (items_ + size_++) T(item);
  }
  const T& top() const { return items_[size_ - 1]; }

 private:
  std::size_t size_ = 0, capacity_ = 16;
  T* items_ HPVM_COUNT(size_) = std::allocator<T>().allocate(capacity_);
};

// All of its elements are constructed, so its capacity has to shrink.
struct Names {
  Names() = default;
  Names(const Names&) = delete;
  ~Names() { delete[] items; }
  std::string* items HPVM_COUNT(used) = new std::string[8];
  int used = 2;
  int total HPVM_CAPACITY(items) = 8;
};

// The snapshot has no place for the end of its room.
struct Triple {
  Triple() = default;
  Triple(const Triple&) = delete;
  ~Triple() {
    std::destroy(begin, end);
    ::operator delete(begin);
  }
  std::string* begin HPVM_COUNT(end - begin) =
      new (::operator new(4 * sizeof(std::string))) std::string(text('t'));
  std::string* end = begin + 1;
  std::string* capacity HPVM_COUNT(0) = begin + 4;
};

struct Queue {
  int* first HPVM_COUNT(count) HPVM_OWNS(pool::give, pool::take);
  short* second HPVM_COUNT(count) HPVM_OWNS(free);
  int count;
  unsigned char total HPVM_CAPACITY(first, second);
};

struct Foreign {
  long* numbers;
  int count, total;
};
HPVM_ANNOTATE(Foreign, numbers, HPVM_COUNT(count) HPVM_OWNS(delete[]));
HPVM_ANNOTATE(Foreign, total, HPVM_CAPACITY(numbers));

struct Item {
  std::string name = text('i');
};

struct Free {
  void operator()(Item* item) const {
    item->~Item();
    std::free(static_cast<void*>(item));
  }
};

struct ToPool {
  template <class T>
  void operator()(T* item) const {
    item->~T();
    pool::give(item);
  }
};

static Item* pooled() { return new (pool::take(sizeof(Item))) Item; }

struct Counted {
  virtual ~Counted() = default;
  std::atomic<int> holders HPVM_USE_COUNT{0};
};

struct Node;

class Handle {
 public:
  explicit Handle(Node* node);
  Handle(const Handle& other) : Handle(other.node_) {}
  Handle& operator=(const Handle&) = delete;
  ~Handle();
  Node* operator->() const { return node_; }

 private:
  Node* node_ HPVM_SHARES;
};

struct Node : Shape, Counted {
  std::vector<Handle> children;
  Node* parent HPVM_BORROWS = nullptr;
};

Handle::Handle(Node* node) : node_(node) { ++node_->holders; }
Handle::~Handle() {
  if (--node_->holders == 0) {
    delete node_;
  }
}

struct Root {
  Arrays arrays;
  Stack<std::string> stack;
  Names names;
  Triple triple;
  Queue queue{};
  Foreign foreign{};
  std::vector<std::unique_ptr<Item, Free>> freed;
  std::map<int, std::optional<std::unique_ptr<Item, ToPool>>> returned HPVM_OWNS(pool::give,
                                                                                 pool::take);
  std::shared_ptr<Item> shared HPVM_OWNS(pool::give, pool::take){pooled(), ToPool()};
  Handle tree{new Node};
};

// Its slots touch.
namespace slab {
alignas(16) char slots[16][32];
bool is_taken[16];

void* take(std::size_t size) {
  const auto index = std::find(is_taken, is_taken + 16, false) - is_taken;
  CHECK(size == 32 && index < 16);
  is_taken[index] = true;
  return slots[index];
}

void give(void* block) {
  const std::size_t distance =
      reinterpret_cast<std::uintptr_t>(block) - reinterpret_cast<std::uintptr_t>(slots);
  CHECK(distance < sizeof slots && distance % 32 == 0 && is_taken[distance / 32]);
  is_taken[distance / 32] = false;
}
}  // namespace slab

struct Quad {
  double corners[4];
};

struct ToSlab {
  void operator()(Quad* quad) const { slab::give(quad); }
};

struct Row {
  double* cells HPVM_COUNT(4) HPVM_OWNS(slab::give, slab::take);
};

struct Neighbours {
  std::unique_ptr<Quad, ToSlab> quads[2] HPVM_OWNS(slab::give, slab::take);
  Row rows[2];
};

static void neighbours() {
  Neighbours own{};
  for (auto& quad : own.quads) {
    quad.reset(new (slab::take(32)) Quad{{1, 2, 3, 4}});
  }
  for (Row& row : own.rows) {
    row.cells = new (slab::take(32)) double[4]{5, 6, 7, 8};
  }
  const Neighbours* restored = test::ok(hpvm::restore(hpvm_do_snapshot(&own)));
  CHECK(std::count(slab::is_taken, slab::is_taken + 16, true) == 8);
  CHECK(restored->quads[1]->corners[3] == 4 && restored->rows[1].cells[3] == 8);
  slab::give(restored->rows[0].cells);
  slab::give(restored->rows[1].cells);
  delete restored;
}

// Its capacity is in the unit of the count's field.
struct Points {
  double* xyz HPVM_COUNT(3 * n) HPVM_OWNS(free);
  int n;
  int total HPVM_CAPACITY(xyz);
};

struct Particles {
  int nlocal, nmax;
  int* kinds HPVM_COUNT(nlocal) HPVM_OWNS(free);
};

// Only the code shows which fields are the capacities.
template <class T>
struct Terse {
  void grow() {
    const int more = m + 40;
    T* const moved = static_cast<T*>(std::realloc(a, more * sizeof(T)));
    CHECK(moved != nullptr);
    a = moved, m = more;
  }
  int n = 1, m = 0;
  T* a HPVM_COUNT(n) = nullptr;
};

struct Built {
  explicit Built(int wanted) : k(wanted), a(new long[k]()) {}
  int n = 1, k;
  long* a HPVM_COUNT(n);
};

struct Ends {
  int* b HPVM_COUNT(e - b);
  int* e;
  int* c HPVM_CAPACITY(b);
};

struct BareEnds {
  int* b HPVM_COUNT(e - b);
  int* e;
  int* c HPVM_COUNT(0);
};

struct Rooms {
  Points points;
  Particles particles;
  Terse<short> terse;
  Built built;
  Ends ends, unused;
  BareEnds bare;
};

static void fill_and_free(Rooms& own) {
  CHECK(own.points.total == 64 && own.particles.nmax == 16384);
  own.points.xyz[3 * 64 - 1] = own.particles.kinds[16383] = 1;
  own.terse.a[own.terse.m - 1] = 1, own.built.a[own.built.k - 1] = 1;
  std::free(own.points.xyz), std::free(own.particles.kinds), std::free(own.terse.a);
  delete[] own.built.a, delete[] own.ends.b, delete[] own.unused.b, delete[] own.bare.b;
}

static void check_ends(const Rooms& copy) {
  CHECK(copy.ends.e == copy.ends.b + 3 && copy.ends.c == copy.ends.e);
  CHECK(copy.bare.e == copy.bare.b + 2 && copy.bare.c == copy.bare.e);
  CHECK(copy.unused.b == copy.unused.e && copy.unused.c == copy.unused.e);
}

static void rooms() {
  int *first = new int[16](), *second = new int[16](), *third = new int[16]();
  Rooms own{{static_cast<double*>(std::calloc(64, 24)), 1, 64},
            {100, 16384, static_cast<int*>(std::calloc(16384, 4))},
            {},
            Built(50),
            {first, first + 3, first + 16},
            {second, second, second + 16},
            {third, third + 2, third + 16}};
  own.terse.grow();
  own.terse.a[0] = 7;
  const auto snapshot = test::ok(hpvm::try_snapshot(&own, {hpvm::Untracked::error}));
  fill_and_free(own);
  check_ends(*snapshot.view());
  const std::unique_ptr<Rooms> restored(test::ok(hpvm::restore(snapshot)));
  check_ends(*restored);
  CHECK(restored->terse.a[0] == 7 && restored->terse.m == 40 && restored->built.k == 50);
  fill_and_free(*restored);
}

static void use_and_free(Root* root) {
  for (char letter = 'a'; letter < 'a' + 15; ++letter) {
    root->stack.push(text(letter));
  }
  CHECK(root->stack.top() == text('o') && root->arrays.names[1] == text('b'));
  CHECK(root->names.items[root->names.total - 1].empty());
  CHECK(root->triple.end <= root->triple.capacity &&
        root->triple.capacity <= root->triple.begin + 4);
  while (root->triple.end != root->triple.capacity) {
    new (root->triple.end++) std::string;
  }
  CHECK(root->queue.total == 200 && root->foreign.total == 5);
  root->queue.first[199] = root->queue.second[199] = 1;
  root->foreign.numbers[4] = 1;
  // The test does not free these in a way that hetero-dc would see.
  void (*const volatile release)(void*) = std::free;
  void* const volatile blocks[] = {root->queue.first, root->queue.second, root->foreign.numbers};
  pool::give(blocks[0]);
  release(blocks[1]);
  delete[] static_cast<long*>(blocks[2]);
  delete root;
}

int main() {
  neighbours();
  rooms();
  auto* original = new Root;
  original->stack.push(text('z'));
  original->queue = {static_cast<int*>(std::memset(pool::take(800), 0, 800)),
                     static_cast<short*>(std::calloc(200, 2)), 2, 200};
  original->foreign = {new long[5](), 0, 5};
  original->freed.emplace_back(new (std::malloc(sizeof(Item))) Item);
  original->returned[1].emplace(pooled());
  original->returned[2];
  const Handle outside = original->tree, child(new Node);
  original->tree->children.push_back(child);
  original->tree->children.push_back(child);
  child->parent = outside.operator->();
  const auto snapshot = test::ok(hpvm::try_snapshot(original, {hpvm::Untracked::error}));
  use_and_free(original);

  Root* restored = test::ok(hpvm::restore(snapshot));
  CHECK(in_pool == 3 && restored->names.total == 2);
  CHECK(restored->tree->holders == 1 && restored->tree->children[0]->holders == 2);
  use_and_free(restored);
  CHECK(in_pool == 0);

  // The caller takes over one reference to the root.
  const Handle again(outside.operator->());
  Node* top = test::ok(hpvm::restore(hpvm_do_snapshot(outside.operator->())));
  CHECK(outside->holders == 2 && top->holders == 1);
  delete top;
}
