// Whichever word of a snapshot is damaged, each object is built once from a sound form, or none is.
#include <memory>
#include <string>
#include <vector>

#include "check.hpp"

struct Text {
  explicit Text(const std::string& text) : own(std::make_unique<std::string>(text)) {}
  Text(const Text& other) : Text(*other.own) {}
  Text& operator=(const Text&) = delete;
  ~Text() = default;
  std::unique_ptr<std::string> own;
};

template <>
struct hpvm::stored_as<Text> {
  using type = std::string;
  static type store(const Text& text) { return *text.own; }
  static Text rebuild(const type& text) { return Text(text); }
};

struct Page {
  std::vector<Text> lines;
};

template <>
struct hpvm::stored_as<Page> {
  using type = std::vector<Text>;
  static type store(const Page& page) { return page.lines; }
  static Page rebuild(const type& lines) { return {lines}; }
};

int twice(int value) { return 2 * value; }
long negated(long value) { return -value; }

struct Book {
  Text title;
  std::vector<Page> pages;
  const Text* marked;
  int (*narrow)(int);
  long (*wide)(long);
};

std::size_t read(const Book& book) {
  CHECK((book.narrow == nullptr || book.narrow == twice));
  CHECK((book.wide == nullptr || book.wide == negated));
  std::size_t length = book.title.own->size() + (book.marked ? book.marked->own->size() : 0);
  for (const Page& page : book.pages) {
    for (const Text& line : page.lines) {
      length += line.own->size();
    }
  }
  return length;
}

int main() {
  Book book{
      Text("title"), {{{Text("a"), Text(std::string(20, 'b'))}}, {}}, nullptr, twice, negated};
  book.marked = &book.title;
  const auto snapshot = hpvm_do_snapshot(&book);
  const std::size_t size = snapshot.buf->total_size();
  const std::size_t words = (size - snapshot.buf->detail.schema_size) / 8;
  std::vector<std::uint64_t> values = {0, 1, 2, 3, std::uint64_t{1} << 32, std::uint64_t{5} << 32};
  for (std::uint64_t offset = 128; offset < snapshot.buf->detail.bitmap; offset += 8) {
    values.push_back(offset);
  }
  auto* copy = static_cast<std::uint64_t*>(hpvm_aligned_alloc(64, size));
  int opened = 0;
  int refused = 0;
  for (std::size_t word = 0; word < words; ++word) {
    for (const std::uint64_t value : values) {
      std::memcpy(copy, static_cast<const void*>(snapshot.buf), size);
      copy[word] = value;
      if (const auto view = hpvm::open<Book>(copy, size)) {
        const auto restored = hpvm::restore(*view);
        if (restored) {
          CHECK(read(**view) == read(**restored));
          delete *restored;
        }
        ++opened;
      } else {
        ++refused;
      }
    }
  }
  hpvm_free(copy);
  CHECK(opened > 100 && refused > 1000);
}
