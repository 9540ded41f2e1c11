// Any object can be a root: a number, an array, a pointer, a const struct.
// flags: -std=c++17 -fno-exceptions -fno-rtti
// flags: -std=c++2b
#include "check.hpp"

enum class Colour : char { red, green };

struct Padded {
  char tag;
  double value;
  Colour colour;
  long double precise;
  decltype(nullptr) nothing;
  int Padded::* member;
  int number;
};

int main() {
  test::in_new_process<int>(
      [] {
        int number = 42;
        return hpvm_do_snapshot(&number);
      },
      [](int number) { CHECK(number == 42); });

  test::in_new_process<short[2][3]>(
      [] {
        short grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
        return hpvm_do_snapshot(&grid);
      },
      [](short (&grid)[2][3]) { CHECK(grid[0][1] == 2 && grid[1][2] == 6); });

  test::in_new_process<double**>(
      [] {
        auto** pointer = hpvm_new<double*>(hpvm_new<double>(2.5));
        return hpvm_do_snapshot(&pointer);
      },
      [](double** pointer) { CHECK(**pointer == 2.5); });

  test::in_new_process<Padded>(
      [] {
        const Padded padded{'x', 1.5, Colour::green, 0.1L, nullptr, &Padded::number, 9};
        return hpvm_do_snapshot(&padded);
      },
      [](const Padded& padded) {
        CHECK(padded.tag == 'x' && padded.value == 1.5 && padded.colour == Colour::green);
        CHECK(padded.precise == 0.1L && padded.*padded.member == 9);
      });
}
