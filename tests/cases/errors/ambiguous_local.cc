// Two local classes that differ only in private members cannot be told apart.
#include <hpvm_dclib.hpp>

void first() {
  class Node {
    [[maybe_unused]] long value_ = 0;
  } node;
  hpvm_do_snapshot(&node);
}

void second() {
  class Node {
    [[maybe_unused]] long* value_ = nullptr;
  } node;
  hpvm_do_snapshot(&node);
}
