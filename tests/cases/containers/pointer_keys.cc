// Sets and maps whose keys hold pointers still find them, or say that they would not.
// warns: untracked pointer: `std::unordered_set<int *, ByAddress>[]`
#include <map>
#include <set>
#include <unordered_set>

#include "check.hpp"
#include "containers.hpp"

struct ByValue {
  bool operator()(const int* left, const int* right) const { return *left < *right; }
  std::size_t operator()(const int* key) const { return static_cast<std::size_t>(*key); }
};

struct ByAddress {
  std::size_t operator()(const int* key) const { return reinterpret_cast<std::uintptr_t>(key); }
};

struct Index {
  std::set<int*> ascending;
  std::map<int*, int, std::greater<>> descending;
  std::set<std::pair<char, int*>> pairs;
  std::set<int*, ByValue> by_value;
  std::unordered_set<int*, ByValue> hashed_by_value;
  Vector<int*> all;
};

int main() {
  test::in_new_process<Index>(
      [] {
        Index index;
        for (int i = 0; i < 50; ++i) {
          int* key = hpvm_new<int>(i * 7 % 50);
          index.all.insert(index.all.begin() + i / 2, key);
          index.ascending.insert(key);
          index.descending[key] = *key;
          index.pairs.emplace(i % 2, key);
          index.by_value.insert(key);
          index.hashed_by_value.insert(key);
        }
        return hpvm_do_snapshot(&index);
      },
      [](const Index& index) {
        for (int* key : index.all) {
          CHECK(index.ascending.count(key) == 1 && index.descending.at(key) == *key);
          CHECK(index.pairs.count({0, key}) + index.pairs.count({1, key}) == 1);
          CHECK(*index.by_value.find(key) == key && index.hashed_by_value.count(key) == 1);
        }
      },
      test::Bytes::vary);

  test::here([] {
    std::unordered_set<int*, ByAddress> hashed{hpvm_new<int>(1), hpvm_new<int>(2)};
    const auto snapshot = hpvm_do_snapshot(&hashed);
    const auto view = snapshot.view();
    CHECK(view->size() == 2);
    for (int* key : *view) {
      CHECK(view->count(key) == 1 && hashed.count(key) == 0);
    }

    int untracked = 3;
    hashed.insert(&untracked);
    const auto result = hpvm::try_snapshot(&hashed);
    CHECK(!result && test::contains(result.error().message(), "would not find its keys"));
  });
}
