// The containers of libstdc++ 16 are copied like those of the system's library.
// needs gcc 16
// no libc++
// flags: -std=c++26
#include <map>
#include <string>
#include <vector>

#include "check.hpp"

static_assert(_GLIBCXX_RELEASE == 16 && __cplusplus > 202302L);

using Index = std::map<std::string, std::vector<int>>;

static Index make() { return {{"short", {1, 2, 3}}, {std::string(40, 'x'), {4}}}; }

int main() {
  test::in_new_process<Index>(
      [] {
        const Index index = make();
        return hpvm_do_snapshot(&index);
      },
      [](const Index& index) { CHECK(index == make()); });
}
