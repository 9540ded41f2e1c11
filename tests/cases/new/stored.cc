// With all of new on the tracked heap, no address of the sender's is stored in silence.
// module: dclib-new
#include <map>
#include <memory>
#include <string>

#include "check.hpp"

struct Number {
  const int* value;
};

struct Arrays {
  std::unique_ptr<std::string[]> empty{new std::string[0]}, full{new std::string[2]};
};

static bool is_reported(const int* value) {
  const Number number{value};
  return test::fails(hpvm::try_snapshot(&number, {hpvm::Untracked::error}),
                     hpvm::ErrorCode::untracked_pointer, "HPVM_COUNT");
}

int main() {
  // Each lies in an object that has other pointers, and whose type nothing says.
  std::map<int, int> map{{1, 1}, {2, 2}};
  CHECK(is_reported(&map[1]) && is_reported(std::make_shared<int>().get()));

  const Arrays arrays;
  const auto snapshot = hpvm_do_snapshot(&arrays);
  const auto view = test::ok(hpvm::open<Arrays>(snapshot.buf, snapshot.buf->total_size()));
  const std::unique_ptr<Arrays> restored(test::ok(hpvm::restore(view)));
  CHECK(restored->empty && restored->full[1].empty());
}
