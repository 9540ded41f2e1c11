// Language features whose layout or meaning cannot be carried.
#include <hpvm_dclib.hpp>

struct Base {
  int id;
};
struct Diamond : virtual Base {};

inline auto make_counter() {
  return [count = 0]() mutable { return ++count; };
}

struct Machine {
  Diamond diamond;
  void (Machine::*state)();
  decltype(make_counter()) counter;
};

auto snapshot(Machine& machine) { return hpvm_do_snapshot(&machine); }
