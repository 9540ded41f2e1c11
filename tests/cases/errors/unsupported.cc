// Language features whose layout or meaning cannot be carried.
#include <deque>
#include <hpvm_dclib.hpp>
#include <queue>
#include <vector>

struct Packet {
  int size;
  char bytes[];
};

inline auto make_counter() {
  return [count = 0]() mutable { return ++count; };
}

struct Machine {
  std::vector<Packet> packets;
  std::priority_queue<int*, std::deque<int*>> queue;
  decltype(make_counter()) counter;
};

auto snapshot(Machine& machine) { return hpvm_do_snapshot(&machine); }
