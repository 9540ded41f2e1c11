// One container becomes another, and sets and maps find their keys afterwards.
#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>
#include <forward_list>
#include <list>
#include <map>
#include <numeric>
#include <queue>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <valarray>
#include <vector>

#include "migrate.hpp"

namespace v1 {
enum class Colour { red, green, blue };
struct Key {
  int major, minor;
  bool operator<(const Key& other) const {
    return std::tie(major, minor) < std::tie(other.major, other.minor);
  }
};
struct Tree {
  std::vector<Tree> children;
};
}  // namespace v1

namespace v2 {
enum class Colour { blue, green, red };
struct Key {
  int major;
  bool operator<(const Key& other) const { return major > other.major; }
  bool operator==(const Key& other) const { return major == other.major; }
};
struct WeakHash {
  std::size_t operator()(const Key& key) const { return static_cast<std::size_t>(key.major % 2); }
};
struct Tree {
  int mark = 3;
  std::list<Tree> children;
};
struct Huge {
  char room[1 << 16];
  int major, minor;
};
}  // namespace v2

HPVM_HISTORY(v2::Huge, HPVM_WAS(Key));

template <class New, class Old>
void keeps_elements() {
  for (const std::size_t count : {0U, 1U, 1500U}) {
    std::vector<typename Old::value_type> all(count);
    for (std::size_t at = 0; at < count; ++at) {
      all[at] = static_cast<typename Old::value_type>(at % 7 * at);
    }
    test::migrates<New>(
        Old(all.begin(), all.end()),
        [&](const New& own) { CHECK(std::equal(own.begin(), own.end(), all.begin(), all.end())); },
        [&](New& own) { own.resize(2 * count + 1); });
  }
}

template <class New, class Old, class MakeKey>
void finds_keys(MakeKey key) {
  for (const int count : {0, 1, 2, 300}) {
    Old old;
    for (int at = 0; at < count; ++at) {
      old.emplace(key(at), at);
    }
    const auto verify = [&](const New& own) {
      CHECK(own.size() == old.size() && own.count(key(count)) == 0);
      for (int at = 0; at < count; ++at) {
        CHECK(own.count(key(at)) == 1 && own.find(key(at))->second == at);
      }
    };
    test::migrates<New>(old, verify, [&](New& own) {
      for (int at = count; at < 3 * count + 2; ++at) {
        own.emplace(key(at), at);
      }
      CHECK(own.count(key(0)) == 1 && own.count(key(count + 1)) == 1);
    });
  }
}

int main() {
  keeps_elements<std::deque<long>, std::vector<int>>();
  keeps_elements<std::list<long>, std::deque<int>>();
  keeps_elements<std::forward_list<long>, std::list<int>>();
  keeps_elements<std::vector<long>, std::forward_list<int>>();
  keeps_elements<std::deque<bool>, std::vector<bool>>();
  keeps_elements<std::vector<bool>, std::list<bool>>();
  test::migrates<std::valarray<long>>(std::vector<int>{1, 2, 3},
                                      [](const auto& own) { CHECK(own.sum() == 6); });
  test::migrates<std::vector<long>>(std::valarray<int>{1, 2},
                                    [](const auto& own) { CHECK(own == std::vector<long>{1, 2}); });
  const std::array<int, 2> two{1, 2};
  test::migrates<std::vector<long>>(two, [](const auto& own) { CHECK(own.at(1) == 2); });
  test::migrates<std::array<long, 3>>(
      two, [](const auto& own) { CHECK(own == std::array<long, 3>{1, 2, 0}); });
  CHECK(
      test::is_refused_as<std::array<int, 1>>(two, {"has 2 elements in the snapshot and 1 here"}));
  CHECK(test::is_refused_as<std::set<int>>(
      std::vector<int>{}, {"is `std::vector<int>` in the snapshot and `std::set<int>` here"}));
  CHECK(test::is_refused_as<std::set<int>>(std::multiset<int>{}, {"no rule converts that"}));
  test::migrates<std::tuple<long, std::string, double>>(
      std::tuple<int, std::string, float>{1, "two", 3},
      [](const auto& own) { CHECK(own == std::tuple<long, std::string, double>{1, "two", 3}); });

  const auto number = [](int at) { return at * 37 - 1000; };
  const auto text = [](int at) { return std::string(at % 30, 'k') + std::to_string(at); };
  finds_keys<std::unordered_map<long, long>, std::map<int, int>>(number);
  finds_keys<std::unordered_map<double, long>, std::unordered_map<int, int>>(number);
  finds_keys<std::map<long, long, std::greater<>>, std::map<int, int>>(number);
  finds_keys<std::multimap<long, long>, std::unordered_map<int, int>>(number);
  finds_keys<std::unordered_map<std::string, long>, std::map<std::string, int>>(text);
  finds_keys<std::unordered_map<std::string, long>, std::unordered_map<std::string, int>>(text);
  finds_keys<std::unordered_map<float, long>, std::unordered_map<float, int>>(
      [](int at) { return static_cast<float>(at); });
  finds_keys<std::map<std::string, long>, std::unordered_map<std::string, int>>(text);
  test::migrates<std::unordered_multiset<long>>(
      std::multiset<int>{1, 8, 1, 15, 8, 1},
      [](const auto& own) { CHECK(own.count(1) == 3 && own.count(8) == 2); });

  const std::set<v1::Colour> colours{v1::Colour::red, v1::Colour::blue};
  const auto has_colours = [](const auto& own) {
    CHECK(own.count(v2::Colour::red) && own.count(v2::Colour::blue));
  };
  test::migrates<std::set<v2::Colour>>(colours, has_colours);
  test::migrates<std::unordered_set<v2::Colour>>(colours, has_colours);
  const std::priority_queue<v1::Colour> heap(colours.begin(), colours.end());
  CHECK(test::is_refused_as<std::priority_queue<v2::Colour>>(heap, {"must be put in a new order"}));

  // Keys may become equal when they lose a field.
  using Hashed = std::unordered_set<v2::Key, v2::WeakHash>;
  std::set<v1::Key> keys{{1, 1}, {3, 1}, {5, 2}};
  const auto has_keys = [](const auto& own) { CHECK(own.count({1}) && own.count({5})); };
  test::migrates<std::set<v2::Key>>(keys, has_keys);
  test::migrates<Hashed>(keys, has_keys);
  keys.insert({3, 2});
  const auto merged = hpvm::ErrorCode::unsupported;
  CHECK(test::is_refused_as<std::set<v2::Key>>(keys, {"keys that are equal without"}, merged));
  CHECK(test::is_refused_as<Hashed>(keys, {"keys that are equal without"}, merged));
  test::migrates<std::multiset<v2::Key>>(keys, [](const auto& own) { CHECK(own.count({3}) == 2); });

  for (const char* name : {"", "/", "///", "a", "/usr//lib/", "../a name that is not short/x.y"}) {
    test::migrates<std::filesystem::path>(std::string(name), [&](const auto& own) {
      const std::filesystem::path expected(name);
      CHECK(own.native() == name && own.filename() == expected.filename());
      CHECK(std::equal(own.begin(), own.end(), expected.begin(), expected.end()));
    });
  }

  // The depth of the data needs no stack.
  v1::Tree deep;
  for (auto [at, depth] = std::pair(&deep, 0); depth < 200000; ++depth) {
    at = &at->children.emplace_back();
  }
  const auto migrated = test::ok(test::as<v2::Tree>(deep));
  const auto view = migrated.view();
  int depth = 0;
  for (const v2::Tree* at = view.get(); !at->children.empty(); at = &at->children.front()) {
    depth += at->mark;
  }
  CHECK(depth == 600000);
  while (!deep.children.empty()) {
    deep.children = std::vector<v1::Tree>(std::move(deep.children[0].children));
  }

  // A small snapshot cannot ask for much memory.
  const auto too_large = hpvm::ErrorCode::too_large;
  hpvm::ReadOptions limited = test::migrating();
  limited.max_size = 1 << 20;
  CHECK(test::as<std::vector<v2::Huge>>(std::vector<v1::Key>(15), limited));
  CHECK(test::fails(test::as<std::vector<v2::Huge>>(std::vector<v1::Key>(16), limited), too_large,
                    "raise max_size"));
  CHECK(test::is_refused_as<std::vector<v2::Huge>>(std::vector<v1::Key>(20000), {"1073741824"},
                                                   too_large));
}
