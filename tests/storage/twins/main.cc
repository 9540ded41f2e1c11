// Saves the steps that the program has, or prints what each stored one makes of 3.
// released.hpvm is what commit 38a457f saved with only the first, and is never written again.
#include <memory>
#include <string_view>
#include <vector>

#include "check.hpp"
#include "step.hpp"

using Steps = std::vector<std::unique_ptr<Step>>;

int main(int count, char** arguments) {
  CHECK(count == 3);
  if (std::string_view(arguments[1]) == "save") {
    Steps steps;
    for (const auto make : {make_add, make_multiply}) {
      if (make != nullptr) {
        steps.emplace_back(make());
      }
    }
    test::ok(hpvm::save(hpvm_do_snapshot(&steps), arguments[2]));
    return 0;
  }
  const auto loaded = hpvm::load<Steps>(arguments[2]);
  if (!loaded) {
    std::fputs(loaded.error().message(), stderr);
    return 1;
  }
  const auto view = loaded->view();
  for (const auto& step : *view) {
    std::printf("%d ", step->apply(3));
  }
}
