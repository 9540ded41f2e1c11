#include "../step.hpp"

namespace {

int combine(int value, int operand) { return value + operand; }

struct Impl : Step {
  int operand = 10;
  [[nodiscard]] int apply(int value) const override { return combine(value, operand); }
};

}  // namespace

Step* make_add() { return new Impl; }
