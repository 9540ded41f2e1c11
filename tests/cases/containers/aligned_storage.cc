// Storage that an allocator or an allocation has aligned is as aligned in every copy.
// flags: -std=c++20
// no leak check
#include <cstdlib>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <new>
#include <set>
#include <span>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "check.hpp"

using test::is_aligned;

// Only its code says what it promises. Its argument is the logarithm of that.
template <class T, int Power>
struct Simd {
  using value_type = T;
  template <class U>
  struct rebind {
    using other = Simd<U, Power>;
  };

  Simd() = default;
  template <class U>
  Simd(const Simd<U, Power>& /*other*/) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(operator new(count * sizeof(T), std::align_val_t{1U << Power}));
  }
  void deallocate(T* block, std::size_t /*count*/) {
    operator delete(block, std::align_val_t{1U << Power});
  }
  bool operator==(const Simd& /*other*/) const { return true; }
  bool operator!=(const Simd& /*other*/) const { return false; }
};

template <class T>
struct Stated {
  using value_type = T;

  explicit Stated(std::size_t bytes) : alignment(bytes) {}
  template <class U>
  Stated(const Stated<U>& other) : alignment(other.alignment) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(operator new(count * sizeof(T), std::align_val_t{alignment}));
  }
  void deallocate(T* block, std::size_t /*count*/) {
    operator delete(block, std::align_val_t{alignment});
  }
  bool operator==(const Stated& other) const { return alignment == other.alignment; }
  bool operator!=(const Stated& other) const { return alignment != other.alignment; }

  std::size_t alignment;
};

// It counts its calls, so a writer leaves it alone. Only its argument tells of its alignment.
int calls = 0;

template <class T, std::size_t Alignment>
struct Counted {
  using value_type = T;
  template <class U>
  struct rebind {
    using other = Counted<U, Alignment>;
  };

  Counted() = default;
  template <class U>
  Counted(const Counted<U, Alignment>& /*other*/) {}

  T* allocate(std::size_t count) {
    ++calls;
    return static_cast<T*>(operator new(count * sizeof(T), std::align_val_t{Alignment}));
  }
  void deallocate(T* block, std::size_t /*count*/) {
    operator delete(block, std::align_val_t{Alignment});
  }
  bool operator==(const Counted& /*other*/) const { return true; }
};

struct Arena {
  void* take(std::size_t size) {
    CHECK(used + size <= sizeof bytes);
    return bytes + std::exchange(used, used + ((size + 63) / 64 * 64));
  }

  alignas(4096) char bytes[1024];
  std::size_t used = 64;
};

Arena pool;
thread_local Arena* current = nullptr;

struct InCurrent {
  static void* take(std::size_t size) { return current->take(size); }
};

struct InPool {
  static void* take(std::size_t size) { return pool.take(size); }
};

// It may end in malloc too.
struct InStatic {
  static void* take(std::size_t size) {
    static bool is_taken = false;
    CHECK(!std::exchange(is_taken, true));
    return std::malloc(size);
  }
};

template <class T, class Source>
struct From {
  using value_type = T;
  // It is no alignment, as the addresses show.
  static constexpr std::size_t capacity = 1024;

  From() = default;
  template <class U>
  From(const From<U, Source>& /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(Source::take(count * sizeof(T))); }
  void deallocate(T* /*block*/, std::size_t /*count*/) {}
  bool operator==(const From& /*other*/) const { return true; }
};

// It is no container's allocator.
struct Registry {
  long allocate(const char* name);
  int next = 0;
};

struct Arenas {
  std::shared_ptr<Registry> registry;
  std::vector<int, From<int, InCurrent>> scoped{1, 2, 3};
  std::vector<int, From<int, InPool>> fixed{4, 5, 6};
  std::list<int, From<int, InPool>> nodes{7, 8};
};

void allocators_with_effects_are_not_called() {
  Arena arena;
  current = &arena;
  const Arenas arenas;
  current = nullptr;
  const std::size_t used = pool.used;
  const auto snapshot = hpvm_do_snapshot(&arenas);
  const auto view = snapshot.view();
  CHECK(view->scoped[2] == 3 && view->fixed[2] == 6 && view->nodes.back() == 8);
  CHECK(pool.used == used && snapshot.buf->detail.alignment <= 64);

  const std::vector<int, From<int, InStatic>> once{9};
  const auto of_once = hpvm_do_snapshot(&once);
  CHECK(of_once.view()->at(0) == 9);
}

struct Containers {
  std::vector<float, Counted<float, 512>> named{1, 2, 3};
  std::deque<int, Counted<int, 256>> named_queue{1, 2, 3};
  std::list<int, Counted<int, 128>> named_list{1, 2, 3};
  std::forward_list<int, Counted<int, 128>> named_chain{1, 2, 3};
  std::set<int, std::less<>, Counted<int, 128>> named_set{1, 2, 3};
  std::unordered_set<int, std::hash<int>, std::equal_to<>, Counted<int, 128>> named_table{1, 2, 3};
  std::vector<std::vector<float, Simd<float, 4>>> rows{{1}, {2}, {3}};
  std::vector<float, Simd<float, 6>> x{1, 2, 3}, y{4, 5, 6};
  std::vector<char, Simd<char, 10>> page{'p'};
  std::basic_string<char, std::char_traits<char>, Simd<char, 5>> text =
      "a text that is too long to lie in its string";
  std::deque<double, Simd<double, 6>> queue{1, 2, 3};
  std::list<int, Simd<int, 6>> list{1, 2, 3};
  std::forward_list<int, Simd<int, 7>> chain{1, 2, 3};
  std::map<int, int, std::less<>, Simd<std::pair<const int, int>, 6>> map{{1, 2}, {3, 4}, {5, 6}};
  std::unordered_set<int, std::hash<int>, std::equal_to<>, Simd<int, 6>> table{1, 2, 3};
};

// An element lies after its node's links.
template <class Container>
bool has_nodes_like(const Container& copy, const Container& original, std::size_t alignment) {
  const auto phase = [&](const auto& element) {
    return reinterpret_cast<std::uintptr_t>(&element) % alignment;
  };
  for (const auto& element : copy) {
    CHECK(phase(element) == phase(*original.begin()));
  }
  return copy == original;
}

void verify(const Containers& copy) {
  const Containers original;
  CHECK(is_aligned(copy.named.data(), 512) && is_aligned(&copy.named_queue.front(), 256));
  CHECK(has_nodes_like(copy.named_list, original.named_list, 128));
  CHECK(has_nodes_like(copy.named_chain, original.named_chain, 128));
  CHECK(has_nodes_like(copy.named_set, original.named_set, 128));
  CHECK(has_nodes_like(copy.named_table, original.named_table, 128));
  for (const auto& row : copy.rows) {
    CHECK(is_aligned(row.data(), 16));
  }
  CHECK(is_aligned(copy.x.data(), 64) && is_aligned(copy.y.data(), 64) && copy.y == original.y);
  CHECK(is_aligned(copy.page.data(), 1024) && is_aligned(&copy.queue.front(), 64));
  CHECK(is_aligned(copy.text.data(), 32) && copy.text == original.text);
  CHECK(has_nodes_like(copy.list, original.list, 64) && has_nodes_like(copy.map, original.map, 64));
  CHECK(has_nodes_like(copy.chain, original.chain, 128));
  CHECK(has_nodes_like(copy.table, original.table, 64));
}

void* wrapped(std::size_t size) {
  void* block = nullptr;
  return posix_memalign(&block, 128, size) == 0 ? block : nullptr;
}

struct Arrays {
  std::size_t count = 64;
  float* floats HPVM_COUNT(count) = static_cast<float*>(aligned_alloc(256, 256));
  short* shorts HPVM_COUNT(3) = static_cast<short*>(wrapped(6));
  std::span<float> middle;
};

int main() {
  test::in_new_process<Containers>(
      [] {
        const Containers containers;
        const int before = calls;
        auto snapshot = hpvm_do_snapshot(&containers);
        CHECK(calls == before && snapshot.buf->detail.alignment == 1024);
        return snapshot;
      },
      verify);

  test::here(allocators_with_effects_are_not_called);

  // The span overlaps its array, so the graph is copied by a plan.
  for (const bool overlaps : {false, true}) {
    test::in_new_process<Arrays>(
        [&] {
          Arrays arrays;
          std::memset(arrays.floats, 0, 256);
          std::memset(arrays.shorts, 0, 6);
          arrays.middle = {arrays.floats + 1, overlaps ? 5U : 0U};
          return hpvm_do_snapshot(&arrays);
        },
        [](const Arrays& copy) {
          CHECK(is_aligned(copy.floats, 256) && is_aligned(copy.shorts, 128));
        });
  }

  test::here([] {
    struct Point {
      float x;
    };
    struct Local {
      std::vector<Point, Simd<Point, 8>> points{{1}};
      std::list<Point, Simd<Point, 7>> nodes{{1}, {2}};
      std::vector<int, Stated<int>> narrow{{1}, Stated<int>(32)}, wide{{2}, Stated<int>(512)};
    } local;
    const auto snapshot = hpvm_do_snapshot(&local);
    const auto view = snapshot.view();
    CHECK(is_aligned(view->points.data(), 256) && is_aligned(view->narrow.data(), 32));
    CHECK(is_aligned(reinterpret_cast<const char*>(&view->nodes.back()) - 16, 128));
    CHECK(is_aligned(view->wide.data(), 512) && snapshot.buf->detail.alignment == 512);
  });
}
