// A hash or a comparison may give another order in each process. A reader gets its own.
// warns: takes for equal
// no leak check
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "check.hpp"

using hpvm::ErrorCode;
using test::fails;
using test::ok;

std::size_t seed = test::receiving == nullptr ? 3 : 7919;

std::size_t rank(long key) { return static_cast<std::size_t>(key) * seed % 1009; }

// libstdc++ caches the hashes of the second kind only.
template <bool IsQuick>
struct Seeded {
  std::size_t operator()(long key) const noexcept(IsQuick) { return rank(key); }
};

struct Salted {
  std::vector<long> salts;
  std::size_t operator()(long key) const { return rank(key + salts.at(1)); }
};

struct Ranked {
  long id;
  bool operator<(const Ranked& other) const { return rank(id) < rank(other.id); }
};

using Table = std::unordered_set<long, Seeded<true>>;

// It searches its key, which must be in order first.
struct ByMembers {
  std::size_t operator()(const Table& key) const {
    return rank(static_cast<long>(key.count(5) + (2 * key.size())));
  }
};

struct Shape {
  virtual ~Shape() = default;
};

class Polygon : public Shape {
  struct Private {
    std::size_t operator()(const std::string& key) const { return rank(key.back()); }
  };

 public:
  std::unordered_map<std::string, long, Private> corners;
};

// Neither a constant table nor one that its function sets up keeps a reader from checking.
const std::vector<long> offsets{1, 2};

struct Tabled {
  bool operator()(long left, long right) const {
    static std::vector<long> own{3, 4};
    return rank(left + offsets[1] + own[1]) < rank(right + offsets[1] + own[1]);
  }
};

// No file defines it.
struct Unlinked {
  bool operator()(long left, long right) const;
};

std::vector<long> never_filled;

struct ByUnfilled {
  bool operator()(long left, long right) const { return never_filled[0] * left < right; }
};

struct NeverCompared {
  int value;
};

struct Index {
  Table set;
  std::unordered_map<long, std::string, Seeded<false>> map;
  std::unordered_multiset<long, Seeded<false>> multiset;
  std::unordered_multimap<long, long, Seeded<true>> multimap;
  std::unordered_set<long, Salted> salted{0, Salted{{1, 2}}};
  std::unordered_map<long, Table, Seeded<true>> nested;
  std::unordered_set<Table, ByMembers> of_tables;
  std::map<Ranked, long> ranked;
  std::multimap<Ranked, long> repeated;
  std::unique_ptr<Shape> shape;
  std::set<long, Tabled> tabled;
  std::set<long, Unlinked> unlinked HPVM_PLAIN;
  std::vector<std::set<long, ByUnfilled>> vouched HPVM_PLAIN;
  std::map<NeverCompared, int> unused;
  const std::string* seventh = nullptr;
};

constexpr long count = 40;

Table up_to(long end) {
  Table table;
  for (long key = 0; key < end; ++key) {
    table.insert(key);
  }
  return table;
}

void fill(Index& index) {
  auto polygon = std::make_unique<Polygon>();
  for (long key = 0; key < count; ++key) {
    index.set.insert(key);
    index.map[key] = std::string(static_cast<std::size_t>(key), 'x');
    index.multiset.insert(key % 10);
    index.multimap.emplace(key % 10, key);
    index.salted.insert(key);
    index.tabled.insert(key);
    index.nested[key] = up_to(key);
    index.of_tables.insert(up_to(key));
    index.ranked[{key}] = key;
    index.repeated.emplace(Ranked{key % 10}, key);
    polygon->corners[std::to_string(key)] = key;
  }
  index.shape = std::move(polygon);
  index.seventh = &index.map.at(7);
}

void verify(const Index& index) {
  Index expected;
  fill(expected);
  CHECK(expected.set == index.set && expected.map == index.map && expected.salted == index.salted);
  CHECK(expected.multiset == index.multiset && index.multimap == expected.multimap);
  CHECK(expected.tabled == index.tabled);
  CHECK(expected.nested == index.nested && expected.of_tables == index.of_tables);
  for (long key = 0; key < count; ++key) {
    CHECK(index.ranked.at({key}) == key && index.multimap.count(key % 10) == 4);
    CHECK(index.repeated.lower_bound({key % 10})->second == key % 10);
    CHECK(static_cast<const Polygon&>(*index.shape).corners.at(std::to_string(key)) == key);
  }
  CHECK(index.seventh == &index.map.at(7));
}

hpvm::Snapshot<Index> snapshot() {
  Index index;
  fill(index);
  return hpvm_do_snapshot(&index);
}

// Sends it, and receives it as a process with this seed would.
template <class T>
hpvm::Result<hpvm::Snapshot<T>> received(const hpvm::Snapshot<T>& sent, std::size_t new_seed,
                                         const hpvm::ReadOptions& options = {}) {
  const int file = memfd_create("sent", 0);
  ok(hpvm::send(file, sent));
  CHECK(lseek(file, 0, SEEK_SET) == 0);
  seed = new_seed;
  auto result = hpvm::receive<T>(file, options);
  close(file);
  return result;
}

void local_types() {
  struct Key {
    long id;
    bool operator<(const Key& other) const { return rank(id) < rank(other.id); }
  };
  struct Hash {
    std::size_t operator()(long key) const { return rank(key); }
  };
  struct Local {
    std::vector<std::unordered_set<long, Hash>> tables;
    std::set<Key> keys;
  };
  test::in_new_process<Local>(
      [] {
        const Local local{{{1, 2, 3, 4, 5}}, {{1}, {2}, {3}}};
        return hpvm_do_snapshot(&local);
      },
      [](const Local& local) {
        for (long key = 1; key <= 3; ++key) {
          CHECK(local.tables[0].count(key) == 1 && local.keys.count({key}) == 1);
        }
      });
}

void every_way_to_read() {
  const auto sent = snapshot();
  CHECK(test::same_bytes(ok(received(sent, seed)).buf, sent.buf));
  const auto other = ok(received(sent, 11));
  verify(*other.view());
  verify(*ok(hpvm::restore(sent)));
  verify(*use_on_device<Index>(sent.buf));
  done_use_on_device(sent.buf);
  const auto of_view = hpvm_do_snapshot(other.view().get());
  verify(*of_view.view());
  seed = 13;
  verify(*of_view.view());

  // It is small enough for the quick way to begin a use.
  Table small{1, 2, 3};
  const auto message = hpvm_do_snapshot(&small);
  seed = 17;
  CHECK(use_on_device<Table>(message.buf)->count(2) == 1);
  done_use_on_device(message.buf);
}

void changes_come_back() {
  seed = 3;
  std::unordered_map<long, long, Seeded<true>> original;
  for (long key = 0; key < count; ++key) {
    original[key] = 0;
  }
  const auto away = ok(received(hpvm_do_snapshot(&original), 19));
  away.view()->at(9) = 81;
  ok(hpvm::write_back(ok(received(away, 3)), &original));
  CHECK(original.at(9) == 81 && original.at(8) == 0);
}

struct Throwing {
  std::size_t operator()(long key) const {
    return seed == 0 ? throw std::out_of_range("no seed") : rank(key);
  }
};

struct Fickle {
  std::size_t operator()(long /*key*/) const { return ++seed; }
};

struct ByTarget {
  bool operator()(const long* left, const long* right) const {
    const auto value = [](const long* key) { return key == nullptr ? 0 : 1 + rank(*key); };
    return value(left) < value(right);
  }
};

void what_cannot_be_mended_is_named() {
  seed = 3;
  const std::unordered_set<long, Throwing> throwing{1};
  CHECK(fails(received(hpvm_do_snapshot(&throwing), 0), ErrorCode::unsupported, "has thrown"));
  const std::unordered_set<long, Fickle> fickle{1};
  CHECK(fails(received(hpvm_do_snapshot(&fickle), 99), ErrorCode::unsupported, "other answers"));

  seed = 3;
  struct Keys {
    std::set<Ranked> ranked{{1}, {2}, {1008}};
  } keys;
  // With this seed, all are equal.
  ok(received(hpvm_do_snapshot(&keys), 1009));

  seed = 3;
  const std::set<long*, ByTarget> nullable{nullptr, hpvm_new<long>(1), hpvm_new<long>(2)};
  const auto sent = hpvm_do_snapshot(&nullable);
  ok(received(sent, 3));
  CHECK(fails(received(sent, 1008), ErrorCode::unsupported, "null pointers in its keys"));
  const auto trusted = ok(received(sent, 1008, {0, true}));
  CHECK(**trusted.view()->rbegin() == 1);
}

int main() {
  test::in_new_process<Index>(snapshot, verify);
  local_types();
  test::here(every_way_to_read);
  test::here(changes_come_back);
  test::here(what_cannot_be_mended_is_named);
}
