// Packing leaves pointers at any address.
#include "check.hpp"

struct __attribute__((packed)) Wire {
  char tag;
  int* value;
  short length;
  Wire* next;
};

#pragma pack(push, 2)
struct Halves {
  char tag;
  Wire wires[2];
  double* value;
};
#pragma pack(pop)

int main() {
  test::in_new_process<Halves>(
      [] {
        Halves halves{'h', {}, hpvm_new<double>(1.5)};
        halves.wires[0] = {'a', hpvm_new<int>(1), 10, &halves.wires[1]};
        halves.wires[1] = {'b', nullptr, 20, hpvm_new_arr<Wire>(3) + 1};
        halves.wires[1].next[1].value = hpvm_new<int>(2);
        return hpvm_do_snapshot(&halves);
      },
      [](const Halves& halves) {
        CHECK(*halves.value == 1.5 && *halves.wires[0].value == 1);
        const Wire* second = halves.wires[0].next;
        CHECK(second == &halves.wires[1] && second->length == 20 && second->value == nullptr);
        CHECK(*second->next[1].value == 2);
      });
}
