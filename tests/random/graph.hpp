// Builds random graphs of generated types, and checks their snapshots.
#ifndef HPVM_TEST_GRAPH_HPP
#define HPVM_TEST_GRAPH_HPP

#include <functional>
#include <random>
#include <typeindex>

#include "check.hpp"
#include "kinds.hpp"
#include "walk.hpp"

// Fills values, and then points each raw pointer at any object of its type, wherever that lies.
class Builder {
 public:
  explicit Builder(unsigned seed) : random_(seed) {}

  template <class T>
  void add_block() {
    const std::size_t count = below(3) == 0 ? 2 + below(2) : 1;
    T* first = count == 1 ? hpvm_new<T>() : hpvm_new_arr<T>(count);
    for (std::size_t i = 0; i < count; ++i) {
      (*this)(first[i]);
    }
    owners_.emplace_back([first] { hpvm_delete_arr(first); });
    typed_blocks_[typeid(T)].push_back(first);
  }

  template <class T>
  void operator()(T& value) {
    objects_[typeid(T)].push_back(&value);
    if constexpr (std::is_arithmetic_v<T>) {
      value = static_cast<T>(below(std::is_same_v<T, bool> ? 2 : 100));
    } else if constexpr (std::is_pointer_v<T>) {
      links_.emplace_back([this, &value] { value = pick<std::remove_pointer_t<T>>(); });
    } else if constexpr (std::is_same_v<T, std::string_view> || std::is_same_v<T, Position> ||
                         has<Expired, T>) {
      links_.emplace_back([this, &value] { aim(value); });
    } else if constexpr (has<Key, T>) {
      fill_keyed(value);
    } else if constexpr (has<Weak, T>) {
      fill_shared(value);
    } else {
      if constexpr (has<Prepare, T>) {
        value.prepare(spend(2) == 0 ? 0 : below(60));
      } else if constexpr (has<Allocator, T>) {
        if constexpr (std::is_arithmetic_v<typename T::value_type>) {
          value.resize(below(40));
        } else {
          value = T(spend(4));
        }
      } else if constexpr (has<Deleter, T>) {
        value = spend(2) == 0 ? nullptr : std::make_unique<typename T::element_type>();
      } else if constexpr (std::is_same_v<T, std::valarray<int>>) {
        value.resize(below(9));
      } else if constexpr (has<HasValue, T>) {
        if (below(3) != 0) {
          value.emplace();
        }
      } else if constexpr (has<Index, T>) {
        if (below(2) != 0) {
          value.template emplace<1>();
        }
      }
      each_part(value, *this);
    }
  }
  void bits(unsigned& value) { value = static_cast<unsigned>(random_()); }

  void link() {
    for (const auto& link : links_) {
      link();
    }
  }
  template <class T>
  T* pick() {
    const auto& choices = objects_[typeid(T)];
    return choices.empty() || below(8) == 0 ? nullptr
                                            : static_cast<T*>(choices[below(choices.size())]);
  }
  template <class T>
  std::vector<T*> blocks() {
    std::vector<T*> typed;
    for (void* block : typed_blocks_[typeid(T)]) {
      typed.push_back(static_cast<T*>(block));
    }
    return typed;
  }
  void destroy() {
    for (const auto& destroy : owners_) {
      destroy();
    }
  }
  void allow(std::size_t elements) { budget_ = elements; }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::size_t spend(std::size_t limit) {
    const std::size_t count = std::min(below(limit), budget_);
    budget_ -= count;
    return count;
  }

  void aim(std::string_view& view) {
    if (const auto* text = pick<std::string>()) {
      view = std::string_view(*text).substr(below(text->size() + 1), below(20));
    }
  }
  void aim(Position& position) {
    auto* list = pick<std::list<int>>();
    if (list != nullptr && !list->empty()) {
      position = std::next(list->begin(), static_cast<long>(below(list->size())));
    }
  }
  template <class T>
  void aim(std::weak_ptr<T>& observer) {
    const auto& finished = shared_[typeid(T)];
    if (!finished.empty()) {
      observer = std::static_pointer_cast<T>(finished[below(finished.size())].lock());
    }
  }

  // Only finished objects are shared, so that there is no cycle of owners to leak.
  template <class T>
  void fill_shared(std::shared_ptr<T>& owner) {
    auto& finished = shared_[typeid(T)];
    if (!finished.empty() && below(2) == 0) {
      owner = std::static_pointer_cast<T>(finished[below(finished.size())].lock());
    } else if (spend(2) != 0) {
      owner = std::make_shared<T>();
      (*this)(*owner);
      finished.push_back(owner);
    }
  }

  template <class T>
  void fill_keyed(T& container) {
    for (std::size_t count = spend(6); count > 0; --count) {
      typename T::key_type key{};
      if constexpr (std::is_arithmetic_v<typename T::key_type>) {
        key = static_cast<typename T::key_type>(static_cast<int>(below(9)) - 4);
      } else {
        key.assign(below(30), 'k');
      }
      if constexpr (has<Mapped, T>) {
        container.emplace(std::piecewise_construct, std::tuple(key), std::tuple());
      } else {
        container.insert(key);
      }
    }
    if constexpr (has<Mapped, T>) {
      for (auto& entry : container) {
        (*this)(entry.second);
      }
    }
  }

  std::mt19937 random_;
  std::size_t budget_ = 0;
  std::map<std::type_index, std::vector<void*>> objects_, typed_blocks_;
  std::map<std::type_index, std::vector<std::weak_ptr<void>>> shared_;
  std::vector<std::function<void()>> links_, owners_;
};

// Lists a graph's values in the order of a walk. An object gets a number when it is first met, by
// a pointer or by its owner, so two graphs are isomorphic exactly when their lists are equal.
class Describer {
 public:
  template <class T>
  std::vector<long double> describe(T& root) {
    (*this)(root);
    for (; !pending_.empty(); pending_.pop_front()) {
      pending_.front()();
    }
    return list_;
  }

  template <class T>
  void operator()(T& value) {
    CHECK(test::is_aligned(&value, alignof(T)));
    Met& met = meet(&value);
    if (std::exchange(met.is_described, true)) {
      return;
    }
    if constexpr (std::is_arithmetic_v<T>) {
      list_.push_back(value);
    } else if constexpr (std::is_pointer_v<T>) {
      follow(value);
    } else if constexpr (std::is_same_v<T, Position>) {
      follow(value == Position() ? nullptr : &*value);
    } else if constexpr (has<Expired, T>) {
      follow(value.lock().get());
    } else {
      if constexpr (has<Mapped, T>) {
        for (const auto& entry : value) {
          CHECK(value.count(entry.first) > 0);
        }
      } else if constexpr (has<Weak, T>) {
        list_.push_back(value.use_count());
      }
      each_part(value, *this);
      list_.push_back(-1);
    }
  }
  void bits(unsigned& value) { list_.push_back(value); }

 private:
  struct Met {
    std::size_t number;
    bool is_described;
  };

  template <class T>
  void follow(T* target) {
    meet(target);
    if (target != nullptr) {
      pending_.emplace_back([this, target] { (*this)(*target); });
    }
  }

  template <class T>
  Met& meet(T* object) {
    Met& met = met_.try_emplace({object, typeid(T)}, Met{met_.size(), false}).first->second;
    list_.push_back(object == nullptr ? -2 : static_cast<long double>(met.number));
    return met;
  }

  std::map<std::pair<const void*, std::type_index>, Met> met_;
  std::deque<std::function<void()>> pending_;
  std::vector<long double> list_;
};

// Changes every value that an object holds or owns, but for keys.
struct Changer {
  template <class T>
  void operator()(T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      value = static_cast<T>(value == T() ? 1 : 0);
    } else if constexpr (has<Mapped, T>) {
      for (auto& entry : value) {
        (*this)(entry.second);
      }
    } else if constexpr (!std::is_pointer_v<T> && !std::is_same_v<T, std::string_view> &&
                         !std::is_same_v<T, Position> && !has<Expired, T> && !has<Key, T>) {
      each_part(value, *this);
    }
  }
  void bits(unsigned& value) { ++value; }
};

// Gives views and iterators something to point into, whatever types were generated.
using Extras = std::tuple<std::array<std::string, 3>, std::list<int>>;

// Every block is reachable from here, though a pointer may lead into one before this does.
template <class... Types>
struct World {
  std::tuple<Types*...> early;
  std::tuple<std::vector<Types*>...> blocks;
  Extras* extras;

  template <class Visit>
  void parts(Visit& visit) {
    visit(early);
    visit(blocks);
    visit(extras);
  }
};

template <class Root, class... Types>
Root* build(Builder& builder) {
  for (int round = 0; round < 2; ++round) {
    ((builder.allow(12), builder.add_block<Types>()), ...);
  }
  builder.add_block<Extras>();
  builder.link();
  return hpvm_new<Root>(std::tuple(builder.pick<Types>()...),
                        std::tuple(builder.blocks<Types>()...), builder.blocks<Extras>()[0]);
}

template <class Root>
void check_write_back(Root& root) {
  const hpvm::Snapshot<Root> snapshot = hpvm_do_snapshot(&root);
  const hpvm::View<Root> view = snapshot.view();
  Changer changer;
  const auto change = [&](auto& blocks) {
    for (auto* block : blocks) {
      changer(*block);
    }
  };
  std::apply([&](auto&... blocks) { (change(blocks), ...); }, view->blocks);
  changer(*view->extras);
  test::ok(hpvm::write_back(view, &root));
  CHECK(Describer().describe(root) == Describer().describe(*view));
}

// A graph in a view is either copied truly or refused.
template <class T>
bool is_copied_again(T& object) {
  const auto again = hpvm::try_snapshot(&object, {hpvm::Untracked::error});
  if (!again) {
    CHECK(test::fails(again, hpvm::ErrorCode::untracked_pointer, "untracked"));
    return false;
  }
  const hpvm::View<T> view = test::ok(hpvm::open<T>(again->buf, again->buf->total_size()));
  CHECK(Describer().describe(*view) == Describer().describe(object));
  return true;
}

using Description = std::vector<long double>;

// What the reading process does with a snapshot. Its standard input has the original's description.
template <class Root>
void read_graph(const char* path) {
  Description expected(static_cast<std::size_t>(lseek(STDIN_FILENO, 0, SEEK_END)) /
                       sizeof(long double));
  CHECK(pread(STDIN_FILENO, expected.data(), expected.size() * sizeof(long double), 0) >= 0);
  Root* restored = nullptr;
  {
    const hpvm::Snapshot<Root> loaded = test::ok(hpvm::load<Root>(path));
    const hpvm::View<Root> view = loaded.view();
    CHECK(Describer().describe(*view) == expected);
    restored = test::ok(hpvm::restore(view));
    CHECK(is_copied_again(*view));
    is_copied_again(*view->extras);
  }
  CHECK(Describer().describe(*restored) == expected);
  check_write_back(*restored);
  const auto destroy = [](auto& blocks) {
    for (auto* block : blocks) {
      hpvm_delete_arr(block);
    }
  };
  std::apply([&](auto&... blocks) { (destroy(blocks), ...); }, restored->blocks);
  hpvm_delete_arr(restored->extras);
  delete restored;
}

inline void start_reader(const char* program, const std::string& path,
                         const Description& expected) {
  const int file = memfd_create("description", 0);
  const std::size_t size = expected.size() * sizeof(long double);
  CHECK(write(file, expected.data(), size) == static_cast<ssize_t>(size));
  const pid_t child = fork();
  if (child == 0) {
    dup2(file, STDIN_FILENO);
    execl(program, program, path.c_str(), static_cast<char*>(nullptr));
    std::_Exit(127);
  }
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  close(file);
}

// With an argument, the program is the reader of that file.
template <class... Types>
void check_graphs(char** arguments) {
  using Root = World<Types...>;
  if (arguments[1] != nullptr) {
    return read_graph<Root>(arguments[1]);
  }
  const std::string path = arguments[0] + std::string(".hpvm");
  for (unsigned seed = 0; seed < 25; ++seed) {
    hpvm::Snapshot<Root> snapshots[2];
    Description expected;
    for (hpvm::Snapshot<Root>& snapshot : snapshots) {
      const bool is_first = &snapshot == snapshots;
      test::dirty(is_first ? 0xA5 : 0x3B);
      Builder builder(seed);
      Root* root = build<Root, Types...>(builder);
      expected = Describer().describe(*root);
      // An audit must find nothing, and change no byte.
      snapshot = test::ok(hpvm::try_snapshot(root, {hpvm::Untracked::error, is_first}));
      hpvm_delete(root);
      builder.destroy();
    }
    CHECK(test::same_bytes(snapshots[0].buf, snapshots[1].buf));
    test::ok(hpvm::save(snapshots[0], path.c_str()));
    start_reader(arguments[0], path, expected);
  }
}

#endif
