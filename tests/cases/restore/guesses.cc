// restore names each field that it has to guess about, once, and is silent about their neighbours.
// with: guesses.part.cc
// no leak check
// warns: `Root.hidden.items` leads to memory that may have come from
// warns: `Root.recycled` has a deleter that may not take memory from `new`
// warns: `Root.closed` may have had a deleter
// warns: `Root.names.capacity` looks like a capacity, and is larger than the room
// warns: `Root.empty.cap` looks like a capacity, and has been taken for the room
// warns: `Root.handle.node->tally` looks like a count of its object's owners
// warns: `Root.weak.limit` looks like a capacity, and is larger than the room
// warns: `Inside.middle` leads into the middle of an array
// warns: untracked pointer: `Owner.item`
#include <dlfcn.h>

#include <memory>
#include <string>
#include <vector>

#include "check.hpp"
#include "guesses.hpp"

struct Item {
  int number;
};

struct Recycle {
  std::vector<Item*>* spare HPVM_SKIP;
  void operator()(Item* item) const { spare->push_back(item); }
};

struct Keep {
  void operator()(Item* /*item*/) const {}
};

struct File {
  char* name HPVM_STRING;
};

struct Names {
  ~Names() { delete[] items; }
  std::string* items HPVM_COUNT(size) = new std::string[4];
  int size = 1, capacity = 4;
};

struct Numbers {
  ~Numbers() { std::free(items); }
  int* items HPVM_COUNT(size) = static_cast<int*>(std::calloc(4, sizeof(int)));
  int size = 0, cap = 4;
};

struct Node {
  virtual ~Node() = default;
  void drop() {
    if (--tally == 0) {
      delete this;
    }
  }
  int tally = 1;
};

struct Handle {
  ~Handle() { node->drop(); }
  Node* node;
};

struct Paper {
  virtual ~Paper() = default;
  int references = 40;
};

struct Samples {
  const float* values HPVM_COUNT(count);
  int count;
  long max = 1L << 40;
};

struct Weak {
  int* items HPVM_COUNT(count);
  int count = 1, limit = 1 << 20;
};

struct Rated {
  int* items HPVM_COUNT(count);
  int count = 1;
  int capacity HPVM_PLAIN = 1 << 30;
};

struct Cited {
  int ref_count = 40;
};

struct Quoted {
  virtual ~Quoted() = default;
  int ref_count HPVM_PLAIN = 40;
};

struct Chapter {
  virtual ~Chapter() = default;
  Cited cited;
};

// None of these numbers counts owners.
struct Library {
  std::vector<Cited> all{2};
  Cited* best = all.data();
  Chapter* chapter = new Chapter;
  Cited* part = &chapter->cited;
  Quoted* quoted = new Quoted;
  Cited own;
};

struct Unmarked {
  int* b HPVM_COUNT(e - b);
  int *e, *c;
};

struct Root {
  Weak weak{};
  Rated rated{};
  Library library;
  Hidden hidden;
  Stated stated;
  std::unique_ptr<Item, Recycle> recycled;
  std::unique_ptr<Item, Keep> kept;
  std::shared_ptr<File> closed{new File{strdup("name")}, [](File* file) {
                                 std::free(file->name);
                                 delete file;
                               }};
  std::shared_ptr<Item> plain{new Item{}, [](Item* item) { delete item; }};
  Names names;
  Numbers empty;
  Handle handle{new Node}, alone{new Node};
  Paper* paper = new Paper;
  Samples samples{};
};

struct Inside {
  ~Inside() {
    if (owns_middle) {
      std::free(middle);
    }
  }
  int* all HPVM_COUNT(4);
  int* middle HPVM_COUNT(1);
  bool owns_middle;
};

struct Owner {
  Item* item HPVM_OWNS(delete);
  int* first HPVM_COUNT(1) HPVM_OWNS(free);
  int* second HPVM_COUNT(1) HPVM_OWNS(delete[]);
};

int main() {
  const float values[] = {1, 2};
  Item item{};
  auto* root = new Root;
  root->recycled.reset(new Item{3});
  root->kept.reset(&item);
  root->samples.values = values, root->samples.count = 2;
  int one = 1, other = 2;
  root->weak.items = &one, root->rated.items = &other;
  ++root->handle.node->tally;
  const auto snapshot = hpvm_do_snapshot(root);
  for (int round = 0; round < 2; ++round) {
    const Root* restored = test::ok(hpvm::restore(snapshot));
    CHECK(restored->names.capacity == 4 && restored->handle.node->tally == 2);
    CHECK(restored->empty.items[3] == 0);
    CHECK(restored->samples.max == 1L << 40 && restored->paper->references == 40);
  }

  // The snapshot says that it is from new[]. Under clang's sanitizer there is no record of that.
  if (dlsym(RTLD_DEFAULT, "__asan_init") == nullptr) {
    const Recorded recorded;
    delete test::ok(hpvm::restore(hpvm_do_snapshot(&recorded)));
  }

  int numbers[4] = {};
  const Inside inside{numbers, numbers + 2, false};
  test::ok(hpvm::restore(hpvm_do_snapshot(&inside)));

  const Unmarked unmarked{numbers, numbers + 1, numbers + 3};
  CHECK(test::fails(hpvm::try_snapshot(&unmarked, {hpvm::Untracked::error}),
                    hpvm::ErrorCode::untracked_pointer, "mark it HPVM_CAPACITY"));

  // What is stated and cannot hold is an error.
  const Owner twice{nullptr, numbers, numbers};
  CHECK(
      test::fails(hpvm::restore(hpvm_do_snapshot(&twice)), hpvm::ErrorCode::unsupported,
                  "`Owner.second` has the same target as a pointer that frees it in another way"));
  const Owner untracked{&item, nullptr, nullptr};
  const auto kept = hpvm_do_snapshot(&untracked);
  CHECK(
      test::fails(hpvm::restore(kept), hpvm::ErrorCode::unsupported, "`Owner.item` is untracked"));
}
