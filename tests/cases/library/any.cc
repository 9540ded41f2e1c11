// A std::any keeps its value, for each type that the file puts into one or casts one to.
// with: any.part.cc
#include <any>
#include <map>
#include <string>
#include <vector>

#include "round_trip.hpp"

struct Node {
  int id;
};

namespace {
struct Route {
  std::vector<const Node*> stops;
  std::any more;
};
}  // namespace

struct Board {
  std::vector<Node> nodes;
  std::map<std::string, std::any> entries;
  std::any nothing;
  std::any cache HPVM_SKIP;
  const std::any* chosen;
};

// These come from a file that takes no snapshot.
std::any weights();
std::any secret();

Board* make() {
  auto* own = new Board{{{1}, {2}}, {}, {}, 5, nullptr};
  own->entries["count"] = 3;
  own->entries["name"] = std::string(40, 'n');
  own->entries["route"] = Route{{&own->nodes[1]}, 2.5};
  own->entries["shared"] = own->entries["same"] = std::make_shared<Node>(Node{7});
  own->entries["weights"] = weights();
  own->chosen = &own->entries["name"];
  return own;
}

void verify(const Board& own) {
  CHECK(std::any_cast<int>(own.entries.at("count")) == 3 && own.chosen == &own.entries.at("name"));
  CHECK(std::any_cast<const std::string&>(*own.chosen) == std::string(40, 'n'));
  const auto* route = std::any_cast<Route>(&own.entries.at("route"));
  CHECK(route->stops[0] == &own.nodes[1] && std::any_cast<double>(route->more) == 2.5);
  const auto shared = std::any_cast<std::shared_ptr<Node>>(own.entries.at("shared"));
  CHECK(shared->id == 7 && shared == std::any_cast<std::shared_ptr<Node>>(own.entries.at("same")));
  CHECK(std::any_cast<std::vector<float>>(own.entries.at("weights")).size() == 2);
  CHECK(!own.nothing.has_value() && !own.cache.has_value());
}

int main() {
  test::round_trip<Board>(make, verify, [](Board& own) {
    std::any_cast<std::string&>(own.entries["name"]).append(100, 'x');
    own.entries.erase("same");
    CHECK(std::any_cast<std::shared_ptr<Node>&>(own.entries["shared"]).use_count() == 1);
  });
  const std::unique_ptr<Board> own(make());
  for (const std::any& unknown : {secret(), std::any([] {})}) {
    own->nothing = unknown;
    CHECK(test::fails(hpvm::try_snapshot(own.get()), hpvm::ErrorCode::hook, "`Board.nothing`"));
    CHECK(test::fails(hpvm::try_snapshot(own.get()), hpvm::ErrorCode::hook, "add an any_cast"));
  }
}
