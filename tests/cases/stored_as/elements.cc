// A pointer into a rebuilt container's memory cannot lead into the new one, and is reported.
// module: dclib-new
// warns: suspect field: `Shelf.items` is rebuilt by each reader, so a pointer into its
#include <hpvm_dclib/adapters/elements.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "check.hpp"

template <class T>
class Bag {
 public:
  template <class Iterator>
  Bag(Iterator first, Iterator last) : items_(first, last) {}
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  auto size() const { return items_.size(); }

 private:
  std::vector<T> items_;
};

template <class T>
struct hpvm::stored_as<Bag<T>> : hpvm::stored_as_elements<Bag<T>, T> {};

struct Shelf {
  Bag<long> items;
  const long* chosen = nullptr;
  int count = 0;
  const long* range HPVM_COUNT(count) = nullptr;
};

bool is_refused(const Shelf& shelf) {
  return test::fails(hpvm::try_snapshot(&shelf, {hpvm::Untracked::error}),
                     hpvm::ErrorCode::untracked_pointer, "`Shelf.items` is rebuilt");
}

struct Book {
  std::string title;
  Bag<std::vector<long>> pages;
};

struct Library {
  Bag<Book> books;
  std::string_view title;
  const long* word;
};

void what_the_elements_own_counts_too() {
  const std::vector<long> pages[] = {{1, 2}, {3}};
  const Book books[] = {{std::string(40, 't'), {pages, pages + 2}}};
  Library library{{books, books + 1}, books[0].title, pages[1].data()};
  const auto take = [&] { return hpvm::try_snapshot(&library, {hpvm::Untracked::error}); };
  test::ok(take());
  const Book& book = *library.books.begin();
  library.title = std::string_view(book.title).substr(5);
  CHECK(test::fails(take(), hpvm::ErrorCode::untracked_pointer, "`Library.books` is rebuilt"));
  library.title = {};
  library.word = &book.pages.begin()->back();
  CHECK(test::fails(take(), hpvm::ErrorCode::untracked_pointer, "`Library.books` is rebuilt"));
}

int main() {
  what_the_elements_own_counts_too();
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
