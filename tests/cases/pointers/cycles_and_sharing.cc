// Each object is copied once, however many pointers lead to it.
// valgrind
#include "check.hpp"
#include "containers.hpp"

struct Node {
  int id;
  Node* self;
  Vector<Node*> edges;
};

static void connect(Node& root) {
  auto* left = hpvm_new<Node>();
  auto* right = hpvm_new<Node>();
  root = {0, &root, {left, right, nullptr}};
  *left = {1, left, {right, &root}};
  *right = {2, right, {left, left}};
}

static void verify(const Node& root) {
  const Node* left = root.edges[0];
  const Node* right = root.edges[1];
  CHECK(root.self == &root && left->self == left && right->self == right);
  CHECK(left->id == 1 && right->id == 2 && root.edges[2] == nullptr);
  CHECK(left->edges[0] == right && left->edges[1] == &root && right->edges[1] == left);
}

int main() {
  test::in_new_process<Node>(
      [] {
        Node on_stack;
        connect(on_stack);
        return hpvm_do_snapshot(&on_stack);
      },
      verify);
  test::in_new_process<Node>(
      [] {
        auto* on_heap = hpvm_new<Node>();
        connect(*on_heap);
        return hpvm_do_snapshot(on_heap);
      },
      verify);
}
