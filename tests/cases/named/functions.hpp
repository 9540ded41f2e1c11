#ifndef FUNCTIONS_HPP
#define FUNCTIONS_HPP

#include <hpvm_dclib.hpp>

struct Layer {
  double (*activation)(double);
  double weight;
};

auto other_twice() -> double (*)(double);

#endif
