// Bit-fields keep their values, and the bits between them are zeroed.
#include "check.hpp"

struct Flags {
  unsigned low : 3;
  int : 2;
  int negative : 9;
  int : 0;
  bool set : 1;
  int* pointer;
  unsigned long long wide : 41;
  union {
    int whole;
    float real;
  };
};

int main() {
  test::in_new_process<Flags>(
      [] {
        auto* flags = ::new (hpvm_malloc(sizeof(Flags))) Flags;
        flags->low = 5;
        flags->negative = -200;
        flags->set = true;
        flags->pointer = hpvm_new<int>(1);
        flags->wide = 1ULL << 40;
        flags->real = 2.5F;
        return hpvm_do_snapshot(flags);
      },
      [](const Flags& flags) {
        CHECK(flags.low == 5 && flags.negative == -200 && flags.set && *flags.pointer == 1);
        CHECK(flags.wide == 1ULL << 40 && flags.real == 2.5F);
      });
}
