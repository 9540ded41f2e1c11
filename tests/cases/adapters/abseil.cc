// Abseil's hash tables and B-trees, with its adapter.
// library: abseil
// library: newest-abseil
// no libc++
#include <hpvm_dclib/adapters/abseil.hpp>
#include <memory>
#include <string>
#include <vector>

#include "check.hpp"

struct Node {
  int id = 0;
  absl::flat_hash_map<std::string, std::shared_ptr<Node>> children;
};

struct Index {
  std::vector<Node> nodes;
  absl::flat_hash_map<std::string, int> ids;
  absl::flat_hash_set<const Node*> marked;
  absl::node_hash_map<int, absl::node_hash_set<int>> nested;
  absl::btree_map<int, std::string, std::greater<>> names;
  absl::btree_set<std::string> words;
  absl::btree_multimap<int, int> runs;
  absl::btree_multiset<int> bag;
  const absl::flat_hash_map<std::string, int>* table = &ids;
};

std::unique_ptr<Index> make() {
  auto index = std::make_unique<Index>();
  index->nodes.resize(3);
  const auto shared = std::make_shared<Node>(Node{7, {}});
  index->nodes[0].children["shared"] = index->nodes[1].children["too"] = shared;
  index->marked = {&index->nodes[2]};
  for (int i = 0; i < 300; ++i) {
    index->ids["a name of some length " + std::to_string(i)] = i;
    index->nested[i % 7].insert(i);
    index->names[i] = std::to_string(i);
    index->words.insert(std::to_string(i));
    index->runs.insert({i % 2, -i});
    index->bag.insert(i % 10);
  }
  return index;
}

void verify(const Index& index) {
  const auto original = make();
  CHECK(index.ids == original->ids && index.nested == original->nested);
  CHECK(index.names == original->names && index.words == original->words);
  CHECK(index.runs == original->runs && index.bag == original->bag && index.table == &index.ids);
  CHECK(index.marked.size() == 1 && index.marked.contains(&index.nodes[2]));
  CHECK(index.nodes[0].children.at("shared") == index.nodes[1].children.at("too"));
  CHECK(index.nodes[0].children.at("shared")->id == 7);
}

int main() {
  const auto take = [] {
    return test::ok(hpvm::try_snapshot(make().get(), {hpvm::Untracked::error}));
  };
  test::in_new_process<Index>(take, verify, test::Bytes::vary);
  test::here([&] {
    const std::unique_ptr<Index> copy(test::ok(hpvm::restore(take())));
    CHECK(copy->nodes[0].children.at("shared").use_count() == 2);
    for (int i = 0; i < 3000; ++i) {
      copy->ids[std::to_string(i)] = i;
      copy->names[-1 - i] = "more";
    }
    CHECK(copy->ids.size() == 3300 && copy->names.size() == 3300);
  });
}
