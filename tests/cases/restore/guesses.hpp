// Classes whose destructors the file that restores them does not see.
#ifndef HPVM_TEST_GUESSES_HPP
#define HPVM_TEST_GUESSES_HPP

#include <hpvm_dclib/annotations.h>

struct Hidden {
  Hidden();
  ~Hidden();
  double* items HPVM_COUNT(2);
};

struct Recorded {
  Recorded();
  ~Recorded();
  char* text HPVM_STRING;
};

struct Stated {
  Stated();
  ~Stated();
  double* items HPVM_COUNT(2) HPVM_OWNS(free);
};

#endif
