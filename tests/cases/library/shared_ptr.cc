// Shared owners keep one object and one control block, and may be copied and dropped in a view.
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "check.hpp"

struct Node : std::enable_shared_from_this<Node> {
  std::string name = std::string(30, 'n');
  int id = 0;
  std::shared_ptr<Node> next;
  std::weak_ptr<Node> previous;
};

struct Root {
  std::shared_ptr<int> alias_first;
  Node* raw_first = nullptr;
  std::shared_ptr<Node> made, empty;
  std::shared_ptr<const Node> with_deleter;
  std::weak_ptr<Node> expired, only_weak;
  std::set<std::shared_ptr<Node>> set;
};

int main() {
  test::in_new_process<Root>(
      [] {
        Root root;
        root.made = std::make_shared<Node>();
        root.made->id = 1;
        root.made->next = std::shared_ptr<Node>(new Node);
        root.made->next->next = root.made;
        root.made->next->previous = root.made;
        root.alias_first = {root.made, &root.made->id};
        root.raw_first = root.made->next.get();
        root.with_deleter = {new Node, [](Node* node) { delete node; }};
        root.expired = std::make_shared<Node>();
        const auto outside = std::allocate_shared<Node>(DeepCopyAlloc<Node>());
        root.only_weak = outside;
        root.set = {root.made, root.made->next};
        auto snapshot = hpvm_do_snapshot(&root);
        root.made->next->next.reset();
        return snapshot;
      },
      [](Root& root) {
        Node& node = *root.made;
        CHECK(node.next->next == root.made && node.next->previous.lock() == root.made);
        CHECK(root.alias_first.get() == &node.id && root.raw_first == node.next.get());
        CHECK(!root.alias_first.owner_before(root.made) &&
              !root.made.owner_before(root.alias_first));
        CHECK(root.made.use_count() == 4 && root.with_deleter.use_count() == 1 && !root.empty);
        CHECK(node.shared_from_this() == root.made && root.with_deleter->name.size() == 30);
        CHECK(root.expired.expired() && root.only_weak.lock()->name.size() == 30);
        CHECK(root.set.count(root.made) == 1 && root.set.count(node.next) == 1);
        std::vector<std::shared_ptr<Node>> copies(3, root.made);
        CHECK(root.made.use_count() == 7);
        copies.clear();
        root.with_deleter.reset();
        root.expired.reset();
        CHECK(root.made.use_count() == 4 && node.name.size() == 30);
      },
      test::Bytes::vary);
}
