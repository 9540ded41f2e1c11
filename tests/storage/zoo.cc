// zoo save FILE stores the zoo, and zoo check FILE compares a stored one with a new one.
#include "zoo.hpp"

#include "check.hpp"

int main(int count, char** arguments) {
  CHECK(count == 3);
  const auto original = zoo::make();
  if (std::string_view(arguments[1]) == "save") {
    test::ok(hpvm::save(hpvm_do_snapshot(original.get()), arguments[2]));
    return 0;
  }
  const auto stored = test::ok(hpvm::load<zoo::Zoo>(arguments[2]));
  const std::unique_ptr<zoo::Zoo> restored(test::ok(hpvm::restore(stored)));
  CHECK(zoo::digest(*stored.view()) == zoo::digest(*original));
  CHECK(zoo::digest(*restored) == zoo::digest(*original));
  zoo::rework(*restored);
}
