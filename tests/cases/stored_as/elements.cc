// A pointer to an element of a rebuilt container cannot lead into the new one, and is reported.
// module: dclib-new
// warns: suspect field: `Shelf.items` is rebuilt by each reader, so a pointer to one of its
// elements
#include <hpvm_dclib/adapters/elements.hpp>
#include <vector>

#include "check.hpp"

class Bag {
 public:
  template <class Iterator>
  Bag(Iterator first, Iterator last) : items_(first, last) {}
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  auto size() const { return items_.size(); }

 private:
  std::vector<long> items_;
};

template <>
struct hpvm::stored_as<Bag> : hpvm::stored_as_elements<Bag, long> {};

struct Shelf {
  Bag items;
  const long* chosen = nullptr;
  int count = 0;
  const long* range HPVM_COUNT(count) = nullptr;
};

bool is_refused(const Shelf& shelf) {
  return test::fails(hpvm::try_snapshot(&shelf, {hpvm::Untracked::error}),
                     hpvm::ErrorCode::untracked_pointer, "`Shelf.items` is rebuilt");
}

int main() {
  const std::vector<long> numbers = {1, 2, 3};
  Shelf shelf{{numbers.begin(), numbers.end()}, numbers.data(), 2, numbers.data()};
  const auto apart = test::ok(hpvm::try_snapshot(&shelf, {hpvm::Untracked::error}));
  CHECK(apart.view()->items.size() == 3 && *apart.view()->chosen == 1);

  shelf.chosen = &shelf.items.begin()[2];
  CHECK(is_refused(shelf));
  shelf.chosen = nullptr;
  shelf.range = &shelf.items.begin()[1];
  CHECK(is_refused(shelf));
  const auto warned = hpvm_do_snapshot(&shelf);
  CHECK(warned.view()->range[1] == 3);
}
