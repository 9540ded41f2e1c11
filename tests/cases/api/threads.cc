// Threads snapshot one graph at once, and use one buffer at once.
#include <thread>

#include "check.hpp"
#include "containers.hpp"

struct Node {
  int id;
  Vector<Node*> edges;
};

int main() {
  constexpr int size = 5000;
  Vector<Node*> nodes;
  for (int i = 0; i < size; ++i) {
    nodes.push_back(hpvm_new<Node>(i, Vector<Node*>{}));
  }
  for (int i = 0; i < size; ++i) {
    nodes[i]->edges = {nodes[i * 7 % size], nodes[(i + 1) % size]};
  }
  const auto expected = hpvm_do_snapshot(&nodes);
  const auto shared = hpvm_do_snapshot(&nodes);

  std::thread threads[4];
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int round = 0; round < 50; ++round) {
        CHECK(test::same_bytes(hpvm_do_snapshot(&nodes).buf, expected.buf));
        const auto& copy = *use_on_device<Vector<Node*>>(shared.buf);
        CHECK(copy[size - 1]->edges[1] == copy[0] && copy[round]->edges[0]->id == round * 7);
        done_use_on_device(shared.buf);
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  CHECK(test::same_bytes(shared.buf, expected.buf));
}
