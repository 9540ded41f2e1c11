/* The same as zoo.cc, for C. Stored snapshots have these types, so they must never change. */
#include "check.h"

struct Ring {
  struct Ring* next;
  const char* name;
  long double weight;
  int* numbers;
  int* past_them;
};

int main(int count, char** arguments) {
  CHECK(count == 3);
  if (strcmp(arguments[1], "save") == 0) {
    struct Ring first = {hpvm_calloc(1, sizeof first), "first", 1.5L, hpvm_calloc(2, sizeof(int)),
                         NULL};
    first.next->next = &first;
    first.numbers[1] = 7;
    first.past_them = first.numbers + 2;
    return (int)hpvm_save(hpvm_do_snapshot(&first), arguments[2], NULL);
  }
  hpvm_error error;
  HpvmBuf* buf = hpvm_load(struct Ring, arguments[2], NULL, &error);
  test_check(buf != NULL, error.message, __LINE__);
  const struct Ring* first = use_on_device(struct Ring, buf);
  CHECK(first->next->next == first && strcmp(first->name, "first") == 0 && first->weight == 1.5L);
  CHECK(first->numbers[1] == 7 && first->past_them == first->numbers + 2);
  return 0;
}
