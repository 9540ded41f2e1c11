// This file takes no snapshot, so hetero-dc adds nothing to it.
#include "shared.hpp"

struct Derived : Base {
  int* unseen;
};

Document* allocate_elsewhere() { return hpvm_new<Document>(Vector<String>{long_text(2)}, nullptr); }

Base* derive_elsewhere() { return hpvm_new<Derived>(Base{3}, nullptr); }
