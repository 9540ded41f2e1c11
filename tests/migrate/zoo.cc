// zoo FILE... migrates each stored zoo, compares it with a new one, and prints what has changed.
#include "zoo.hpp"

#include "migrate.hpp"

int main(int count, char** arguments) {
  const std::uint64_t digest = zoo::digest(*zoo::make());
  for (int index = 1; index < count; ++index) {
    const auto stored = test::ok(hpvm::load<zoo::Zoo>(arguments[index], test::migrating()));
    const std::unique_ptr<zoo::Zoo> restored(test::ok(hpvm::restore(stored)));
    CHECK(zoo::digest(*stored.view()) == digest && zoo::digest(*restored) == digest);
    zoo::rework(*restored);
    std::printf("%s\n", test::listed(stored).c_str());
  }
}
