// The root is a part of something larger that it leads back to.
#include <memory>

#include "check.hpp"
#include "containers.hpp"

struct Graph;

struct Node {
  String name;
  Graph* graph;
  Node* next;
};

struct Graph {
  int id = 7;
  Node member;
  std::vector<Node> nodes;
  std::unique_ptr<Node> owned;
};

static Graph& make_graph() {
  auto& graph = *hpvm_new<Graph>();
  graph.nodes = {{long_text(0), &graph, nullptr}, {long_text(1), &graph, &graph.member}};
  graph.member = {long_text(2), &graph, graph.nodes.data()};
  graph.owned = std::make_unique<Node>(Node{long_text(3), &graph, nullptr});
  return graph;
}

static void verify(const Graph& graph) {
  CHECK(graph.id == 7 && graph.member.next == graph.nodes.data());
  CHECK(graph.nodes[1].next == &graph.member && graph.nodes[0].name == long_text(0));
  CHECK(graph.owned->graph == &graph && graph.member.name == long_text(2));
}

int main() {
  test::in_new_process<Node>([] { return hpvm_do_snapshot(&make_graph().member); },
                             [](const Node& node) {
                               CHECK(&node == &node.graph->member);
                               verify(*node.graph);
                             });
  test::in_new_process<Node>([] { return hpvm_do_snapshot(&make_graph().nodes[1]); },
                             [](const Node& node) {
                               CHECK(&node == &node.graph->nodes[1]);
                               verify(*node.graph);
                             });
  test::in_new_process<Node>([] { return hpvm_do_snapshot(make_graph().owned.get()); },
                             [](const Node& node) {
                               CHECK(&node == node.graph->owned.get());
                               verify(*node.graph);
                             });
  test::in_new_process<Node>(
      [] {
        auto* array = hpvm_new_arr<Node>(3);
        array[1].next = array + 1;
        array[2].name = long_text(4);
        return hpvm_do_snapshot(array + 1);
      },
      [](const Node& node) { CHECK(node.next == &node && node.next[1].name == long_text(4)); });

  // A part that leads only to itself does not bring its surroundings.
  test::here([] {
    Graph& graph = make_graph();
    Node alone{"", nullptr, &alone};
    graph.member = {"", nullptr, &graph.member};
    CHECK(test::same_bytes(hpvm_do_snapshot(&graph.member).buf, hpvm_do_snapshot(&alone).buf));
  });
}
