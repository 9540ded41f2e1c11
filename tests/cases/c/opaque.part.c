#include "opaque.h"

struct counter {
  long value;
  char* name;
};

counter* counter_new(const char* name) {
  counter* own = hpvm_calloc(1, sizeof *own);
  own->name = hpvm_strdup(name);
  return own;
}

const char* counter_name(const counter* own) { return own->name; }
