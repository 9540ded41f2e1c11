// The same as zoo.cc, for an array that is large enough to be written in slices.
#include <string>
#include <string_view>
#include <vector>

#include "check.hpp"

struct Names {
  std::vector<std::string> names = std::vector<std::string>(2050);
  std::vector<int> numbers = {1, 2, 3};
};

int main(int count, char** arguments) {
  CHECK(count == 3);
  Names original;
  original.names[9] = std::string(50, 'n');
  if (std::string_view(arguments[1]) == "save") {
    test::ok(hpvm::save(hpvm_do_snapshot(&original), arguments[2]));
    return 0;
  }
  original.numbers[1] = 0;
  test::ok(hpvm::write_back(test::ok(hpvm::load<Names>(arguments[2])), &original));
  CHECK(original.numbers[1] == 2 && original.names[9].size() == 50);
}
