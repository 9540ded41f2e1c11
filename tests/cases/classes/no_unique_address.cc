// Members that share their room with others do not overwrite them.
// flags: -std=c++20
#include "check.hpp"

struct Empty {};

struct WithTail {
  WithTail() {}
  int* value = hpvm_new<int>(1);
  char tag = 't';
};

struct Overlapping {
  int* first = hpvm_new<int>(2);
  [[no_unique_address]] Empty empty;
  [[no_unique_address]] WithTail inner;
  char in_tail = 'x';
};

int main() {
  static_assert(sizeof(Overlapping) == 24);
  test::in_new_process<Overlapping>(
      [] {
        const Overlapping object;
        return hpvm_do_snapshot(&object);
      },
      [](const Overlapping& object) {
        CHECK(*object.first == 2 && *object.inner.value == 1);
        CHECK(object.inner.tag == 't' && object.in_tail == 'x');
      });
}
