// The tables that a hash or a comparison reads are found, also in a file that never calls it.
// flags: -std=c++20
#include <hpvm_dclib.hpp>

#include <atomic>
#include <deque>
#include <map>
#include <queue>
#include <set>
#include <unordered_set>
#include <vector>

std::vector<int> ranks;
int weights[8];
thread_local const int* codes;
const std::vector<int>& alias = ranks;
const int fixed[2] = {1, 0};
std::atomic<int> seed;

struct Id {
  int index;
  friend auto operator<=>(Id left, Id right) { return ranks[left.index] <=> ranks[right.index]; }
};

struct Seeded {
  int index;
  bool operator<(Seeded other) const { return (fixed[index] ^ seed) < (fixed[other.index] ^ seed); }
};

template <class T>
struct ByWeight {
  bool operator()(T left, T right) const { return weights[left] < weights[right]; }
};

template <>
struct std::hash<Id*> {  // NOLINT(bugprone-std-namespace-modification)
  std::size_t operator()(const Id* id) const { return codes[id->index]; }
};

const auto by_alias = [](int left, int right) { return alias[left] < alias[right]; };

struct Root {
  std::set<Id> ids;
  std::map<std::pair<int, Id>, int, std::greater<>> pairs;
  std::set<int, ByWeight<int>> weighted;
  std::unordered_set<Id*> coded;
  std::set<int, decltype(by_alias)> aliased;
  std::set<Seeded, std::greater<>> seeded;
  std::multiset<Id> stated HPVM_PLAIN;
  std::priority_queue<int*, std::deque<int*>> refused;
};

void take(const Root* root) { hpvm_do_snapshot(root); }
