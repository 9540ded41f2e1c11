// Flat sets and maps are sorted again where addresses or the process decide their order.
// needs gcc 16
// flags: -std=c++23
#include <algorithm>
#include <flat_map>
#include <flat_set>
#include <functional>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "check.hpp"

struct ByProcess {
  bool operator()(const std::string& left, const std::string& right) const {
    return test::receiving == nullptr ? left < right : right < left;
  }
};

// Both kinds of member may point into their own object.
struct Value {
  std::string text;
  std::list<int> numbers;
};

struct Index {
  // Their targets are laid out in this order, which is not that of their addresses.
  std::vector<int*> all;
  std::flat_set<int*> ascending;
  std::flat_multiset<int*, std::greater<>> descending;
  std::flat_map<int*, Value> values;
  std::flat_multimap<std::string, int, ByProcess> words;
  const Value* chosen = nullptr;
};

std::string text(int number) { return std::string(static_cast<std::size_t>(number), 'x'); }

void fill(Index& index) {
  for (int number = 0; number < 40; ++number) {
    int* key = hpvm_new<int>(number);
    index.all.insert(index.all.begin() + (number / 2), key);
    index.ascending.insert(key);
    index.descending.insert(key);
    index.values[key] = {text(number), {number, 1}};
    index.words.emplace(text(number), number);
  }
  index.chosen = &index.values.at(index.all[3]);
}

void verify(const Index& index) {
  for (int* key : index.all) {
    CHECK(index.ascending.contains(key) && index.descending.count(key) == 1);
    const Value& value = index.values.at(key);
    CHECK(value.text == text(*key) && value.numbers == std::list<int>{*key, 1});
    CHECK(index.words.find(text(*key))->second == *key);
  }
  CHECK(index.chosen == &index.values.at(index.all[3]));
}

struct Spanned {
  std::vector<int*> all;
  std::flat_set<int*> set;
  std::span<int* const> keys;
};

int main() {
  test::in_new_process<Index>(
      [] {
        Index index;
        fill(index);
        return hpvm_do_snapshot(&index);
      },
      verify, test::Bytes::vary);

  test::here([] {
    Index index;
    fill(index);
    const auto snapshot = hpvm_do_snapshot(&index);
    {
      const auto view = snapshot.view();
      view->values.at(view->all[5]).numbers.back() = 2;
      view->values.at(view->all[38]).text[0] = 'y';
    }
    test::ok(hpvm::write_back(snapshot, &index));
    CHECK(index.values.at(index.all[5]).numbers.back() == 2);
    CHECK(index.values.at(index.all[38]).text[0] == 'y');
  });

  test::here([] {
    Spanned spanned;
    for (int number = 0; number < 40; ++number) {
      spanned.all.push_back(hpvm_new<int>(number));
      spanned.set.insert(spanned.all.back());
    }
    std::ranges::sort(spanned.all, std::greater<>());
    spanned.keys = {&*spanned.set.begin(), 2};
    CHECK(test::fails(hpvm::try_snapshot(&spanned), hpvm::ErrorCode::unsupported,
                      "`Spanned.set` must be sorted again"));
  });
}
