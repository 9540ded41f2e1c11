// Where g++ and clang differ on what may lie in another class's padding, each has its way.
// flags: -std=c++20
#include <list>
#include <optional>
#include <vector>

#include "check.hpp"

struct Empty {};

struct Defaulted {
  Defaulted() = default;
  int number;
  char tag;
};

template <class Number>
struct Explicit {
  explicit Explicit() = default;
  Number number;
  char tag;
};

struct WithEmpty {
  [[no_unique_address]] Empty empty;
  int number;
  char tag;
};

// It is no POD if what it holds is none.
template <class Held>
struct Holder {
  Held held;
  char tag;
};

template <class Base>
struct Derived : Base {
  char after;
};

template <class Member>
struct Beside {
  [[no_unique_address]] Member member;
  char after;
};

// Only the bit-field moves, and no size or offset shows that.
struct Bits : Defaulted {
  unsigned char after : 3;
  alignas(16) int* pointer;
};

struct Root {
  Derived<Defaulted> defaulted;
  Derived<Explicit<long>> explicit_one;
  Derived<WithEmpty> with_empty;
  Derived<Holder<Defaulted>> holds_one;
  Derived<Holder<int>> holds_none;
  Beside<Defaulted> beside;
  Bits bits;
  std::vector<Derived<Defaulted>> vector;
  std::list<Beside<WithEmpty>> list;
  std::optional<Derived<WithEmpty>> optional;
};

int main() {
  test::in_new_process<Root>(
      [] {
        static Root root;
        root.defaulted.tag = 'a';
        root.defaulted.after = 'b';
        root.explicit_one.after = 'c';
        root.with_empty.after = 'd';
        root.holds_one.after = 'e';
        root.holds_none.after = 'f';
        root.beside.after = 'g';
        root.bits.after = 5;
        root.bits.pointer = hpvm_new<int>(6);
        root.vector.assign(3, root.defaulted);
        root.list.assign(2, {{{}, 7, 'h'}, 'i'});
        root.optional = root.with_empty;
        return hpvm_do_snapshot(&root);
      },
      [](const Root& root) {
        CHECK(root.defaulted.tag == 'a' && root.defaulted.after == 'b');
        CHECK(root.explicit_one.after == 'c' && root.with_empty.after == 'd');
        CHECK(root.holds_one.after == 'e' && root.holds_none.after == 'f');
        CHECK(root.beside.after == 'g' && root.bits.after == 5 && *root.bits.pointer == 6);
        CHECK(root.vector.size() == 3 && root.vector[2].after == 'b');
        CHECK(root.list.back().member.number == 7 && root.list.back().after == 'i');
        CHECK(root.optional.has_value() && root.optional->after == 'd');
      });
}
