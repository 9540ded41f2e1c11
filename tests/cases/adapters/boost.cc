// Boost's multi_index containers and flat hash tables, with its adapter.
// library: boost
// library: newest-boost
#include <algorithm>
#include <boost/multi_index/hashed_index.hpp>
#include <boost/multi_index/member.hpp>
#include <boost/multi_index/ordered_index.hpp>
#include <boost/multi_index/random_access_index.hpp>
#include <boost/multi_index/sequenced_index.hpp>
#include <boost/multi_index_container.hpp>
#include <boost/version.hpp>
#include <hpvm_dclib/adapters/boost.hpp>
#include <memory>
#include <string>

#include "check.hpp"

#if BOOST_VERSION >= 108100
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#else
#include <unordered_map>
#include <unordered_set>
#endif

namespace mi = boost::multi_index;

struct Order {
  int id, price;
  std::string owner;
  bool operator==(const Order& other) const { return id == other.id && owner == other.owner; }
};

using Id = mi::member<Order, int, &Order::id>;
using Price = mi::member<Order, int, &Order::price>;
using Owner = mi::member<Order, std::string, &Order::owner>;

struct Market {
  boost::multi_index_container<
      Order, mi::indexed_by<mi::hashed_unique<Id>, mi::ordered_non_unique<Price>, mi::sequenced<>,
                            mi::random_access<>,
                            mi::ordered_non_unique<mi::composite_key<Order, Owner, Price>>>>
      orders;
  boost::multi_index_container<int, mi::indexed_by<mi::sequenced<>>> recent;
#if BOOST_VERSION >= 108100
  boost::unordered_flat_map<std::string, int> ids;
  boost::unordered_flat_set<int> seen;
#else
  std::unordered_map<std::string, int> ids;
  std::unordered_set<int> seen;
#endif
};

Market make() {
  Market market;
  for (int i = 0; i < 200; ++i) {
    market.orders.insert(
        {i * 37 % 200, i % 5, "the owner with the number " + std::to_string(i % 3)});
    market.recent.push_front(i % 4);
    market.ids[std::to_string(i)] = i;
    market.seen.insert(3 * i);
  }
  market.orders.get<2>().reverse();
  market.orders.get<3>().sort([](const Order& a, const Order& b) { return a.id > b.id; });
  return market;
}

void verify(const Market& market) {
  const Market original = make();
  CHECK(market.orders.find(37)->price == 1 && market.recent == original.recent);
  CHECK(market.orders.get<1>() == original.orders.get<1>());
  CHECK(market.orders.get<2>() == original.orders.get<2>());
  CHECK(market.orders.get<3>() == original.orders.get<3>());
  CHECK(market.orders.get<4>() == original.orders.get<4>());
  CHECK(market.ids == original.ids && market.seen == original.seen);
}

int main() {
  const auto take = [] {
    const Market market = make();
    return test::ok(hpvm::try_snapshot(&market, {hpvm::Untracked::error}));
  };
  test::in_new_process<Market>(take, verify, test::Bytes::vary);
  test::here([&] {
    const std::unique_ptr<Market> copy(test::ok(hpvm::restore(take())));
    for (int i = 200; i < 2000; ++i) {
      copy->orders.insert({i, 1, "new"});
      copy->seen.insert(-i);
    }
    CHECK(copy->orders.size() == 2000 && copy->seen.size() == 2000);
  });
}
