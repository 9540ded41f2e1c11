// A unique_ptr's object is copied once, also when raw pointers lead to it.
#include <memory>

#include "check.hpp"

struct Tree {
  int id = 0;
  Tree* parent = nullptr;
  std::unique_ptr<Tree> children[2];
};

struct Deleter {
  void operator()(int* numbers) const { hpvm_delete_arr(numbers); }
};

struct Root {
  Tree* leaf = nullptr;
  std::unique_ptr<Tree> tree;
  std::unique_ptr<int[], Deleter> numbers;
};

int main() {
  test::in_new_process<Root>(
      [] {
        Root root{nullptr, std::make_unique<Tree>(), {hpvm_new_arr<int>(3), {}}};
        root.leaf = root.tree.get();
        for (int id = 1; id <= 5; ++id) {
          auto& child = root.leaf->children[id % 2];
          child = std::make_unique<Tree>(Tree{id, root.leaf, {}});
          root.leaf = child.get();
        }
        root.numbers[2] = 9;
        return hpvm_do_snapshot(&root);
      },
      [](const Root& root) {
        const Tree* node = root.leaf;
        for (int id = 5; id > 0; --id, node = node->parent) {
          CHECK(node->id == id && node->parent->children[id % 2].get() == node);
        }
        CHECK(node == root.tree.get() && root.numbers[2] == 9);
      });
}
