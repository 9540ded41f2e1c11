// Vectors: nested, of bool, empty, recursive, and with capacity to spare.
// valgrind
#include <array>
#include <tuple>

#include "check.hpp"
#include "containers.hpp"

struct Tree {
  int id;
  Vector<Tree> children;
};

struct Root {
  Vector<Vector<char>> rows;
  Vector<Vector<bool>> bits;
  Tree tree;
  std::array<Vector<short>, 2> array;
  std::array<int*, 0> nothing;
  std::pair<char, Vector<int*>> pair;
  std::tuple<char, String, int*, std::tuple<>, Vector<String>> tuple;
};

static Root make() {
  Root root{};
  for (int size = 0; size < 140; ++size) {
    auto& row = root.rows.emplace_back();
    auto& bits = root.bits.emplace_back(200, true);
    bits.clear();
    for (int i = 0; i < size; ++i) {
      row.push_back(static_cast<char>(i));
      bits.push_back(i % 3 == 0);
    }
  }
  root.tree = {1, {{2, {{3, {}}}}, {4, {}}}};
  root.array[1] = {5, 6};
  root.pair = {'p', {hpvm_new<int>(7)}};
  root.tuple = {'t', long_text(8), root.pair.second[0], {}, {"x", long_text(9)}};
  return root;
}

int main() {
  test::in_new_process<Root>(
      [] {
        const Root root = make();
        return hpvm_do_snapshot(&root);
      },
      [](Root& root) {
        const Root expected = make();
        CHECK(root.rows == expected.rows && root.bits == expected.bits);
        CHECK(root.rows[100].capacity() == 100 && root.array == expected.array);
        CHECK(root.tree.children[0].children[0].id == 3 && root.tree.children[1].id == 4);
        CHECK(*root.pair.second[0] == 7 && std::get<2>(root.tuple) == root.pair.second[0]);
        CHECK(std::get<1>(root.tuple) == long_text(8) &&
              std::get<4>(root.tuple)[1] == long_text(9));
        root.rows[3][0] = 'w';
        CHECK(root.rows[3].front() == 'w');
      });
}
