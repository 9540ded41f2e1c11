// A reader does not run a hash or a comparison whose table it fills from the snapshot itself.
// build warns: DC024
#include <map>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "check.hpp"

std::vector<int> ranks;
const int* codes = nullptr;

std::vector<std::string>& names() {
  static std::vector<std::string> all;
  return all;
}

struct ByRank {
  bool operator()(std::size_t left, std::size_t right) const { return ranks[left] < ranks[right]; }
};

struct ByCode {
  std::size_t operator()(int key) const { return static_cast<std::size_t>(codes[key]); }
};

struct Symbol {
  std::size_t index;
  bool operator<(Symbol other) const { return names().at(index) < names().at(other.index); }
};

struct Tables {
  std::vector<int> numbers{2, 0, 1};
  std::vector<std::string> texts{"b", "a", "c"};
  std::set<std::size_t, ByRank> ranked;
  std::unordered_set<int, ByCode> coded;
  std::map<Symbol, int> symbols;

  void install() const {
    ranks = numbers;
    codes = ranks.data();
    names() = texts;
  }
};

int main() {
  test::in_new_process<Tables>(
      [] {
        Tables tables;
        tables.install();
        tables.ranked = {0, 1, 2};
        tables.coded = {0, 1, 2};
        tables.symbols = {{{0}, 1}, {{1}, 2}, {{2}, 3}};
        return hpvm_do_snapshot(&tables);
      },
      [](const Tables& tables) {
        tables.install();
        CHECK(tables.ranked.count(2) == 1 && *tables.ranked.begin() == 1);
        CHECK(tables.coded.count(1) == 1 && tables.symbols.at({1}) == 2);
      });
}
