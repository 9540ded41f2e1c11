// Tables that hash addresses, and heaps that are ordered by them, work wherever they land.
#include <algorithm>
#include <memory>
#include <queue>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "check.hpp"

struct Frame {
  int id;
};

using Edge = std::pair<const Frame*, const Frame*>;

struct EdgeHash {
  std::size_t operator()(const Edge& edge) const {
    return (std::hash<const Frame*>()(edge.first) * 31) + std::hash<const Frame*>()(edge.second);
  }
};

struct Graph {
  std::priority_queue<Frame*> queue;
  std::priority_queue<std::pair<int, Frame*>, std::vector<std::pair<int, Frame*>>, std::greater<>>
      ties;
  std::vector<std::shared_ptr<Frame>> frames;
  std::unordered_map<const Frame*, int> weights;
  std::unordered_multiset<std::shared_ptr<Frame>> seen;
  std::unordered_set<std::unique_ptr<Frame>> owned;
  std::unordered_map<Edge, int, EdgeHash> edges;
};

constexpr int count = 100;

Graph make() {
  Graph graph;
  for (int i = 0; i < count; ++i) {
    const auto frame = std::make_shared<Frame>(Frame{i});
    graph.frames.insert(graph.frames.begin() + (i * 7 % (i + 1)), frame);
    graph.weights[frame.get()] = i;
    graph.seen.insert({frame, frame});
    graph.owned.insert(std::make_unique<Frame>(Frame{i}));
    graph.edges[{frame.get(), frame.get()}] = i;
    graph.queue.push(frame.get());
    graph.ties.emplace(i % 3, frame.get());
  }
  std::reverse(graph.frames.begin(), graph.frames.end());
  return graph;
}

template <class Queue>
void check_heap(Queue queue) {
  CHECK(queue.size() == count);
  for (auto before = queue.top(); !queue.empty(); queue.pop()) {
    CHECK(!typename Queue::value_compare()(before, queue.top()));
    before = queue.top();
  }
}

void verify(const Graph& graph) {
  for (const auto& frame : graph.frames) {
    CHECK(graph.weights.at(frame.get()) == frame->id && graph.seen.count(frame) == 2);
    CHECK(graph.edges.at({frame.get(), frame.get()}) == frame->id);
  }
  CHECK(graph.frames.size() == count && graph.owned.size() == count);
  for (const auto& frame : graph.owned) {
    CHECK(graph.owned.count(frame) == 1);
  }
  check_heap(graph.queue);
  check_heap(graph.ties);
}

int main() {
  const auto take = [] {
    const Graph graph = make();
    return test::ok(hpvm::try_snapshot(&graph, {hpvm::Untracked::error}));
  };
  test::in_new_process<Graph>(take, verify, test::Bytes::vary);
  test::here([&] {
    const auto snapshot = take();
    verify(*snapshot.view());
    const std::unique_ptr<Graph> copy(test::ok(hpvm::restore(snapshot)));
    verify(*copy);

    const std::string name = "by_address_" + std::to_string(getpid());
    auto subscriber = test::ok(hpvm::Subscriber<Graph>::open(name.c_str()));
    auto publisher = test::ok(hpvm::Publisher<Graph>::open(name.c_str()));
    test::ok(publisher.publish(copy.get()));
    verify(*test::ok(subscriber.take()));
    CHECK(test::fails(publisher.set_prototype(copy.get()), hpvm::ErrorCode::unsupported,
                      "is hashed by address"));
  });
}
