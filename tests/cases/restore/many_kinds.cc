// Restored shared_ptrs destroy each object once, and can be copied again, however many types they
// have.
#include <memory>
#include <string>

#include "check.hpp"

// More than have a deleter of their own.
constexpr int kinds = 70;

static int destroyed[kinds + 1];

struct Base {
  int number = 0;
};

template <int N>
struct Part : Base {
  ~Part() { destroyed[N] += static_cast<int>(text.size()); }
  std::string text = std::string(20, 't');
  char filler[N] = {};
};

template <int N>
struct Parts : Parts<N - 1> {
  // Only its control block says that this is a whole `Part`.
  std::shared_ptr<Base> base = std::make_shared<Part<N>>();
  std::shared_ptr<Part<N>> whole = std::make_shared<Part<N>>();
};

template <>
struct Parts<0> {};

namespace {

void check_destroyed(int objects) {
  for (int kind = 1; kind <= kinds; ++kind) {
    CHECK(destroyed[kind] == 20 * objects);
  }
}

}  // namespace

int main() {
  auto parts = std::make_unique<Parts<kinds>>();
  for (int round = 1; round <= 3; ++round) {
    parts->base->number = round;
    parts.reset(test::ok(hpvm::restore(hpvm_do_snapshot(parts.get()))));
    check_destroyed(2 * round);
    CHECK(parts->base->number == round && parts->base.use_count() == 1);
  }
  parts.reset();
  check_destroyed(8);
}
