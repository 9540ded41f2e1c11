// Nothing says which member of these unions is active.
#include <hpvm_dclib.hpp>
#include <string>

union Payload {
  long number;
  struct {
    char* bytes[2];
  } nested;
};

struct Value {
  Value* next;
  Payload payload;
  union {
    int small;
    std::string text;
  };
};

struct List {
  Value* head;
};

auto snapshot(List& list) { return hpvm_do_snapshot(&list); }
