// restore validates only bytes from elsewhere. It checks the bounds of the others, takes any depth,
// and frees all that it has made if it fails.
#include <pthread.h>

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "check.hpp"

struct Chain {
  long value = 0;
  std::unique_ptr<Chain> next;
};

// Each level lies in another kind of container.
struct Nest {
  std::vector<Nest> in_vector;
  std::list<Nest> in_list;
  std::map<int, std::unique_ptr<Nest>> in_map;
  std::shared_ptr<Nest> shared;

  Nest& add(int level) {
    switch (level / 20 % 4) {
      case 0:
        return in_vector.emplace_back();
      case 1:
        return in_list.emplace_back();
      case 2:
        return *(in_map[level] = std::make_unique<Nest>());
      default:
        return *(shared = std::make_shared<Nest>());
    }
  }
  Nest* inner() {
    if (!in_vector.empty() || !in_list.empty()) {
      return in_vector.empty() ? &in_list.front() : in_vector.data();
    }
    return in_map.empty() ? shared.get() : in_map.begin()->second.get();
  }
};

static int allowed = -1;
static int alive = 0;
static int destroyed = 0;

static void* take(std::size_t size) {
  const int left = allowed;
  allowed -= left >= 0 ? 1 : 0;
  if (left == 0) {
    throw std::bad_alloc();
  }
  return ++alive, std::malloc(size);
}
static void give(void* block) { --alive, std::free(block); }

template <class T>
struct Limited {
  using value_type = T;
  Limited() = default;
  template <class U>
  Limited(const Limited<U>& /*other*/) {}
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
  T* allocate(std::size_t count) { return static_cast<T*>(take(count * sizeof(T))); }
  void deallocate(T* block, std::size_t /*count*/) { give(static_cast<void*>(block)); }
  bool operator==(const Limited& /*other*/) const { return true; }
  bool operator!=(const Limited& /*other*/) const { return false; }
};

struct Shape {
  virtual ~Shape() { ++destroyed; }
  static void* operator new(std::size_t size) { return take(size); }
  static void operator delete(void* block) { give(block); }
  std::string name = std::string(40, 'n');
};

struct Holder {
  std::unique_ptr<Shape> shape = std::make_unique<Shape>();
};

struct Mixed {
  // It is met before the pointer to what it really owns.
  std::shared_ptr<Shape> alias;
  std::shared_ptr<Holder> holder;
  // Two control blocks for one object.
  std::shared_ptr<Shape> owner, onlooker HPVM_OWNS(delete);
  std::deque<std::string, Limited<std::string>> texts;
  std::unordered_map<float, std::vector<int, Limited<int>>> table;
  const std::string* last_text = nullptr;
};

namespace {

void damaged_bytes() {
  Chain chain;
  chain.next = std::make_unique<Chain>();
  chain.next->next = std::make_unique<Chain>();
  const auto snapshot = hpvm_do_snapshot(&chain);
  char* const bytes = reinterpret_cast<char*>(snapshot.buf);
  auto* const words = reinterpret_cast<std::uint64_t*>(bytes);
  const std::uint64_t root = snapshot.buf->detail.root;
  const std::uint64_t second = words[(root / 8) + 1];

  hpvm::Snapshot<Chain> foreign;
  foreign.buf = static_cast<HpvmBuf*>(hpvm_aligned_alloc(64, snapshot.buf->total_size()));
  std::memcpy(static_cast<void*>(foreign.buf), bytes, snapshot.buf->total_size());
  delete test::ok(hpvm::restore(foreign));
  // Only validation sees that the bitmap lists a pointer which nothing leads to.
  reinterpret_cast<std::uint64_t*>(foreign.buf)[(root / 8) + 1] = words[(second / 8) + 1];
  CHECK(test::fails(hpvm::restore(foreign), hpvm::ErrorCode::damaged, "disagrees with its types"));
  hpvm_free(std::exchange(foreign.buf, nullptr));

  words[(second / 8) + 1] = second;
  CHECK(test::fails(hpvm::restore(snapshot), hpvm::ErrorCode::damaged, "overlaps"));
  words[(second / 8) + 1] = std::uint64_t{1} << 40;
  CHECK(test::fails(hpvm::restore(snapshot), hpvm::ErrorCode::damaged, "`Chain.next`"));
}

struct Choice {
  int* own;
  std::optional<int*> chosen;
};

void emptied_in_a_view() {
  int* const number = hpvm_new<int>(7);
  const Choice choice{number, number};
  const auto snapshot = hpvm_do_snapshot(&choice);
  hpvm_delete(number);
  const auto view = snapshot.view();
  view->chosen.reset();
  const std::unique_ptr<Choice> copy(test::ok(hpvm::restore(view)));
  CHECK(!copy->chosen && copy->own != view->own && *copy->own == 7);
  hpvm_delete(copy->own);
}

constexpr int levels = 40000;

// From the inside out, since destructors recurse.
int take_apart(Nest* outer) {
  std::vector<Nest*> all;
  for (Nest* own = outer; own != nullptr; own = own->inner()) {
    all.push_back(own);
  }
  const int count = static_cast<int>(all.size());
  for (; !all.empty(); all.pop_back()) {
    *all.back() = {};
  }
  return count;
}

void* deep_graph(void* /*unused*/) {
  Nest nest;
  Nest* innermost = &nest;
  for (int level = 1; level < levels; ++level) {
    innermost = &innermost->add(level);
  }
  const std::unique_ptr<Nest> copy(test::ok(hpvm::restore(hpvm_do_snapshot(&nest))));
  CHECK(take_apart(copy.get()) == levels && take_apart(&nest) == levels);
  return nullptr;
}

void on_a_small_stack(void* (*work)(void*)) {
  pthread_attr_t attributes;
  pthread_t thread;
  CHECK(pthread_attr_init(&attributes) == 0);
  CHECK(pthread_attr_setstacksize(&attributes, std::size_t{256} << 10) == 0);
  CHECK(pthread_create(&thread, &attributes, work, nullptr) == 0);
  CHECK(pthread_join(thread, nullptr) == 0);
}

hpvm::Snapshot<Mixed> mixed() {
  Mixed own;
  own.holder = std::make_shared<Holder>();
  own.alias = {own.holder, own.holder->shape.get()};
  own.owner.reset(new Shape);
  own.onlooker.reset(own.owner.get(), [](Shape* /*shape*/) {});
  for (int i = 0; i < 30; ++i) {
    own.texts.emplace_front(i + 10, 't');
    own.table[static_cast<float>(i)].assign(3, i);
  }
  own.last_text = &own.texts.back();
  return hpvm_do_snapshot(&own);
}

void failing_allocations() {
  const auto snapshot = mixed();
  destroyed = 0;
  int failures = 0;
  for (allowed = 0;; allowed = ++failures) {
    const auto result = hpvm::restore(snapshot);
    allowed = -1;
    if (!result) {
      CHECK(result.error().code() == hpvm::ErrorCode::out_of_memory && alive + destroyed == 0);
      continue;
    }
    const std::unique_ptr<Mixed> own(*result);
    CHECK(own->last_text == &own->texts.back() && own->table.at(29)[2] == 29);
    CHECK(own->alias.get() == own->holder->shape.get() && own->onlooker == own->owner);
    own->owner.reset();
    own->holder.reset();
    CHECK(destroyed == 0 && own->onlooker->name == own->alias->name);
    break;
  }
  CHECK(failures > 30 && alive == 0 && destroyed == 2);
}

}  // namespace

int main() {
  damaged_bytes();
  emptied_in_a_view();
  on_a_small_stack(deep_graph);
  failing_allocations();
}
