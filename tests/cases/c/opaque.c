// A pointer to an opaque struct is followed, since another file defines it.
// with: opaque.part.c
#include "opaque.h"

#include "check.h"

struct Pair {
  counter *first, *same, *none;
};

int main(int argc, char** argv) {
  if (argc == 1) {
    counter* own = counter_new("visits");
    const struct Pair pair = {own, own, NULL};
    test_send(hpvm_do_snapshot(&pair), argv[0]);
  }
  HpvmBuf* buf = test_receive();
  const struct Pair* pair = use_on_device(struct Pair, buf);
  CHECK(pair->first == pair->same && !pair->none &&
        strcmp(counter_name(pair->first), "visits") == 0);
  done_use_on_device(buf);
}
