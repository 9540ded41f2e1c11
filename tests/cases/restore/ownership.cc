// A restored graph grows, keeps its sharing, and is freed the way that the original would be.
// valgrind
#include <map>
#include <memory>
#include <memory_resource>
#include <set>
#include <string>
#include <vector>

#include "check.hpp"

static int destroyed = 0;
static long from_pool = 0;

struct Counted {
  ~Counted() { ++destroyed; }
  std::string text = std::string(30, 't');
};

struct Base {
  virtual ~Base() = default;
};
struct Derived : Counted, Base {
  static void* operator new(std::size_t size) { return ++from_pool, std::malloc(size); }
  static void operator delete(void* block) { --from_pool, std::free(block); }
};

struct Pooled {
  static void* operator new[](std::size_t size) { return ++from_pool, std::malloc(size); }
  static void operator delete[](void* block) { --from_pool, std::free(block); }
  std::string text;
};

struct Link {
  Link* next;
};

struct Tree {
  std::vector<Tree> children;
};

struct Shared : std::enable_shared_from_this<Shared> {
  Counted counted;
};

struct alignas(128) Wide {
  int value;
};

template <class T>
struct PoolAllocator {
  using value_type = T;
  PoolAllocator() = default;
  template <class U>
  PoolAllocator(const PoolAllocator<U>& /*other*/) {}
  // T may be a pointer. NOLINTBEGIN(bugprone-sizeof-expression)
  T* allocate(std::size_t count) {
    from_pool += static_cast<long>(count * sizeof(T));
    return static_cast<T*>(std::malloc(count * sizeof(T)));
  }
  void deallocate(T* block, std::size_t count) {
    from_pool -= static_cast<long>(count * sizeof(T));
    std::free(static_cast<void*>(block));
  }
  // NOLINTEND(bugprone-sizeof-expression)
  bool operator==(const PoolAllocator& /*other*/) const { return true; }
  bool operator!=(const PoolAllocator& /*other*/) const { return false; }
};

template <class T>
struct NumberedAllocator : std::allocator<T> {
  template <class U>
  struct rebind {
    using other = NumberedAllocator<U>;
  };
  int number = 0;
};

struct Root {
  Root() = default;
  Root(const Root&) = delete;
  ~Root() {
    hpvm_delete(single);
    hpvm_delete_arr(several);
    hpvm_free(bytes);
    delete polymorphic;
    delete[] counted;
    delete[] own_array;
  }

  Counted* single = hpvm_new<Counted>();
  Counted* several = hpvm_new_arr<Counted>(3);
  char* bytes = hpvm_strdup("bytes");
  Base* polymorphic = new Derived;
  Counted* counted HPVM_COUNT(2) = new Counted[2];
  Pooled* own_array HPVM_COUNT(2) = new Pooled[2];
  const char* literal = "literal";
  std::unique_ptr<Base> unique = std::make_unique<Derived>();
  std::unique_ptr<Counted[]> array = std::make_unique<Counted[]>(2);
  std::unique_ptr<Wide> wide = std::make_unique<Wide>();
  std::shared_ptr<Shared> shared = std::make_shared<Shared>(), same = shared;
  std::shared_ptr<std::string> alias{shared, &shared->counted.text};
  std::weak_ptr<Shared> watcher = shared, expired = std::make_shared<Shared>();
  std::shared_ptr<Base> shared_base = std::make_shared<Derived>();
  std::vector<int> numbers{1, 2}, neighbours{3, 4};
  int* numbers_end = numbers.data() + 2;
  std::set<Counted*, std::greater<Counted*>> by_address{single, several, counted};
  std::vector<std::string, DeepCopyAlloc<std::string>> tracked{"a"};
  std::vector<int, PoolAllocator<int>> pooled{1};
  std::map<int, int, std::less<int>, PoolAllocator<std::pair<const int, int>>> pooled_nodes{{1, 1}};
  std::pmr::vector<int> polymorphic_allocator{1};
};

static int destroyed_by(Root* root, bool is_tracked) {
  const int before = destroyed;
  is_tracked ? hpvm_delete(root) : delete root;
  return destroyed - before;
}

static void use(Root& root) {
  CHECK(root.shared == root.same && root.watcher.lock() == root.shared && root.expired.expired());
  CHECK(root.shared.use_count() == 3 && root.shared->shared_from_this() == root.shared);
  CHECK(root.alias.get() == &root.shared->counted.text && test::is_aligned(root.wide.get(), 128));
  CHECK(root.numbers_end == root.numbers.data() + 2 && std::string(root.literal) == "literal");
  CHECK(root.by_address.count(root.single) + root.by_address.count(root.several) +
            root.by_address.count(root.counted) ==
        3);
  for (int step = 0; step < 100; ++step) {
    root.single->text += 'x';
    root.tracked.emplace_back("more");
    root.pooled.push_back(step);
    root.pooled_nodes[step] = step;
    root.polymorphic_allocator.push_back(step);
  }
  root.bytes = static_cast<char*>(hpvm_realloc(root.bytes, 1000));
  // Its raw pointers are as well known as the original's.
  test::ok(hpvm::try_snapshot(&root, {hpvm::Untracked::error}));

  const int before = destroyed;
  root.shared.reset();
  root.same.reset();
  CHECK(destroyed == before && *root.alias == std::string(30, 't'));
  root.alias.reset();
  CHECK(destroyed == before + 1 && root.watcher.expired());
}

static void roots() {
  // A list's head stays on the tracked heap, so it can be followed when it is no longer the root.
  Link* head = hpvm_new<Link>();
  const Link front{test::ok(hpvm::restore(hpvm_do_snapshot(head)))};
  test::ok(hpvm::try_snapshot(&front, {hpvm::Untracked::error}));
  hpvm_delete(front.next);
  hpvm_delete(head);

  // A sender cannot make the root something that `delete` would not take.
  const Tree tree{std::vector<Tree>(2)};
  const auto snapshot = hpvm_do_snapshot(&tree);
  snapshot.buf->detail.root += sizeof tree;
  CHECK(test::fails(hpvm::restore(snapshot), hpvm::ErrorCode::unsupported, "only a part"));
}

int main() {
  roots();
  Root* original = new Root;
  const auto snapshot = hpvm_do_snapshot(original);
  use(*original);
  const int expected = destroyed_by(original, false);
  for (const bool is_tracked : {false, true}) {
    Root* restored = test::ok(hpvm::restore(snapshot));
    use(*restored);
    CHECK(destroyed_by(restored, is_tracked) == expected && from_pool == 0);
  }

  struct Stateful {
    std::vector<std::string> before{std::string(50, 'b')};
    std::vector<int, NumberedAllocator<int>> numbers{1};
  } const stateful;
  CHECK(test::fails(hpvm::restore(hpvm_do_snapshot(&stateful)), hpvm::ErrorCode::unsupported,
                    "allocator has state"));
  CHECK(test::fails(hpvm::restore(hpvm::Snapshot<Root>()), hpvm::ErrorCode::invalid_argument,
                    "empty"));
}
