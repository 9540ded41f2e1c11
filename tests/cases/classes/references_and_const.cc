// References are followed like pointers, and const members are copied.
#include "check.hpp"
#include "containers.hpp"

struct Fixed {
  const int id;
  const String name;
  const int* const pointer;
  const int table[2];
  volatile int flag;
  const String& outside;
  const int& inside;
  int&& moved;
};

int main() {
  test::in_new_process<Fixed>(
      [] {
        int* number = hpvm_new<int>(2);
        Fixed fixed{1,
                    long_text(1),
                    number,
                    {3, 4},
                    5,
                    *hpvm_new<String>(long_text(2)),
                    fixed.table[1],
                    static_cast<int&&>(*number)};
        return hpvm_do_snapshot(&fixed);
      },
      [](const Fixed& fixed) {
        CHECK(fixed.id == 1 && fixed.name == long_text(1) && *fixed.pointer == 2);
        CHECK(fixed.flag == 5 && fixed.outside == long_text(2));
        CHECK(&fixed.inside == &fixed.table[1] && fixed.inside == 4);
        CHECK(&fixed.moved == fixed.pointer);
      });
}
