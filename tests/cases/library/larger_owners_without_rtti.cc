// Without RTTI a control block has no name. An array is still on record, and a base is reported.
// flags: -fno-rtti
#include <memory>

#include "check.hpp"

struct Term {
  int kind = 0;
};

struct Number : Term {
  double value = 0;
};

struct Plain {
  int number = 4;
};

struct Root {
  std::shared_ptr<double> values{new double[3]{1, 2, 3}, std::default_delete<double[]>()};
  std::shared_ptr<Plain> plain = std::make_shared<Plain>();
  std::shared_ptr<Term> term;
};

int main() {
  Root root;
  test::in_new_process<Root>(
      [&] { return test::ok(hpvm::try_snapshot(&root, {hpvm::Untracked::error})); },
      [](const Root& copy) { CHECK(copy.values.get()[2] == 3 && copy.plain->number == 4); });
  root.term = std::make_shared<Number>();
  CHECK(test::fails(hpvm::try_snapshot(&root, {hpvm::Untracked::error}),
                    hpvm::ErrorCode::untracked_pointer,
                    "`Root.term` may own more than one `Term`, and under -fno-rtti"));
}
