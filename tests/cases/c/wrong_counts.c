// A count that cannot be right is an error that names its field.
#include "check.h"

struct Packet {
  int size;
  int words[] HPVM_COUNT(size);
};

struct Samples {
  long count, step;
  float* data HPVM_COUNT(count / step);
  int* slots[2] HPVM_COUNT(used);
  int used;
  char* name HPVM_STRING;
  struct Packet* packet;
};

static int fails_with(struct Samples samples, const char* message) {
  hpvm_error error;
  const int holds = !hpvm_try_snapshot(&samples, NULL, &error) && strstr(error.message, message);
  if (!holds) {
    fprintf(stderr, "%s\n", error.message);
  }
  return holds;
}

int main(void) {
  float* data = hpvm_calloc(4, sizeof(float));
  struct Packet* packet = hpvm_calloc(3, sizeof(int));
  packet->size = 3;
  CHECK(fails_with((struct Samples){.count = -2, .step = 1, .data = data},
                   "`Samples.data` has a negative count, -2"));
  CHECK(fails_with((struct Samples){.count = 1, .step = 0, .data = data},
                   "`Samples.data` has a negative count"));
  CHECK(fails_with((struct Samples){.count = 5, .step = 1, .data = data},
                   "count of 5, which is 20 bytes, but only 16"));
  CHECK(
      fails_with((struct Samples){.used = 3}, "`Samples.slots` is given a count of 3, but has 2"));
  CHECK(fails_with((struct Samples){.name = memset(hpvm_malloc(4), 'x', 4)},
                   "`Samples.name` is marked as a string"));
  CHECK(fails_with((struct Samples){.packet = packet},
                   "`Samples.packet` leads to a `Packet` whose flexible array"));
}
