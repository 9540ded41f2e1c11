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

// So many pointers wait at once that they are followed in rows, and kept as runs.
constexpr int crowd = 3000;

static void connect_crowd(Node& root) {
  root = {-1, &root, {}};
  for (int id = 0; id < crowd; ++id) {
    root.edges.push_back(hpvm_new<Node>(Node{id, nullptr, {}}));
  }
  for (Node* node : root.edges) {
    for (int edge = 0; edge < node->id % 80; ++edge) {
      node->edges.push_back(edge % 7 == 6 ? nullptr : root.edges[(node->id * edge + 1) % crowd]);
    }
  }
}

static void verify_crowd(const Node& root) {
  for (int id = 0; id < crowd; ++id) {
    const Node& node = *root.edges[id];
    CHECK(node.id == id && node.edges.size() == static_cast<std::size_t>(id % 80));
    for (int edge = 0; edge < id % 80; ++edge) {
      CHECK(node.edges[edge] == (edge % 7 == 6 ? nullptr : root.edges[(id * edge + 1) % crowd]));
    }
  }
}

int main() {
  test::in_new_process<Node>(
      [] {
        Node root;
        connect_crowd(root);
        return hpvm_do_snapshot(&root);
      },
      verify_crowd);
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
