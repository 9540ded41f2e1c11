// Several bases, reused tail padding, and a pointer to one base of a larger object.
#include "check.hpp"
#include "containers.hpp"

struct Empty {};

struct Named {
  Named() {}  // not a POD, so a derived class may use its tail padding
  String name = long_text(1);
  char initial = 'n';
};

template <class T>
struct Weighted {
  T* weight = hpvm_new<T>(2);
  int size = 3;
};

struct Left : Empty, Named {
  short in_padding = 4;
};

struct Both : Left, Weighted<double> {
  Vector<int> numbers{5, 6};
  int size() const { return Weighted::size; }
};

struct Root {
  Both direct;
  Weighted<double>* second_base;
  Named* first_base;
};

static bool is_intact(const Both& both) {
  return both.name == long_text(1) && both.initial == 'n' && *both.weight == 2 &&
         both.size() == 3 && both.in_padding == 4 && both.numbers[1] == 6;
}

int main() {
  test::in_new_process<Root>(
      [] {
        Root root{{}, hpvm_new<Both>(), hpvm_new<Left>()};
        return hpvm_do_snapshot(&root);
      },
      [](const Root& root) {
        CHECK(is_intact(root.direct) && is_intact(*static_cast<Both*>(root.second_base)));
        CHECK(static_cast<Left*>(root.first_base)->in_padding == 4);
      });
}
