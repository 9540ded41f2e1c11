#ifndef HPVM_TEST_STEP_HPP
#define HPVM_TEST_STEP_HPP

#include <hpvm_dclib.hpp>

struct Step {
  virtual ~Step() = default;
  [[nodiscard]] virtual int apply(int value) const = 0;
};

// A program may have either.
__attribute__((weak)) Step* make_add();
__attribute__((weak)) Step* make_multiply();

#endif
