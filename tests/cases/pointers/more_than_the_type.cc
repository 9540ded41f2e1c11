// A pointer may need more than its type, a view or a count says. It gets that, or is reported.
// flags: -std=c++20
#include <cstddef>
#include <cwchar>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "check.hpp"

struct Packet {
  int size;
  char data[1];
};
struct Header {
  char kind;
  int size;
};
struct Named {
  const char* name;
  short size;
};

struct Payloads {
  Packet* tiny;
  Packet* packet;
  Header* header;
  Named* named;
};

struct Table {
  const char* begin;
  const char* end;
};
struct Blob {
  const wchar_t* bytes;
  std::size_t size;
};
struct Person {
  const char* first;
  const char* last;
};

struct Texts {
  std::string_view verb;
  const char* line;
  std::string_view head;
  const char* middle;
  std::wstring_view initial;
  const wchar_t* wide;
  Table table;
  Blob blob;
  Person person;
};

struct Counted {
  double* some HPVM_COUNT(2);
  double* all;
};

struct Window {
  std::span<const float> head;
  const float* samples;
};
struct Scan {
  std::span<const float> samples;
  const float* cursor;
};
struct Spare {
  std::vector<long> numbers;
  std::span<const long> room;
};
struct Branch {
  long count;
  Branch* children[1];
};
struct Shape {
  virtual ~Shape() = default;
  long sides = 3;
};
struct Shapes {
  Shape* shapes;
};
struct Suffix {
  const char* text HPVM_STRING;
};

namespace {

constexpr std::string_view payload = "twenty-eight characters here";
const char table[] = {1, 2, 0, 4, 5, 6, 0, 8};
const wchar_t wide_table[] = {1, 0, 3, 0, 5};

template <class T>
T* with_payload(T header, std::size_t offset, std::size_t size) {
  auto* block = static_cast<char*>(hpvm_calloc(1, size));
  std::memcpy(block, &header, offset);
  payload.copy(block + offset, size - offset);
  return static_cast<T*>(static_cast<void*>(block));
}

bool has_payload(const void* block, std::size_t offset, std::size_t size) {
  return payload.starts_with({static_cast<const char*>(block) + offset, size - offset});
}

template <class T>
auto strictly(const T& root) {
  return hpvm::try_snapshot(&root, {hpvm::Untracked::error});
}

template <class T>
bool is_suspect(const T& root, const char* text) {
  return test::fails(strictly(root), hpvm::ErrorCode::untracked_pointer, text);
}

void what_cannot_be_known_is_reported() {
  const float samples[] = {1, 2, 3};
  CHECK(is_suspect(Window{{samples, 1}, samples}, "`Window.samples` points to an array of which"));
  CHECK(strictly(Scan{samples, samples}));

  Spare spare{{1, 2, 3, 4}, {}};
  spare.room = spare.numbers;
  CHECK(strictly(spare));
  spare.numbers.resize(2);
#if !defined(_LIBCPP_VERSION)  // Its vector shows the sanitizer where the elements end.
  CHECK(is_suspect(spare, "`Spare.room` runs past the elements"));
#endif

  Packet* packet = with_payload(Packet{20, {}}, 4, 24);
  CHECK(is_suspect(*packet, "whose last array is declared with one element"));
  hpvm_free(packet);
  CHECK(strictly(Packet{1, {'a'}}));
  auto* branch = static_cast<Branch*>(hpvm_calloc(2, sizeof(Branch)));
  CHECK(is_suspect(branch, "has a `Branch`, whose last array"));
  hpvm_free(branch);

  const std::unique_ptr<Shape[]> shapes(new Shape[3]);
  CHECK(is_suspect(Shapes{shapes.get()}, "`Shapes.shapes` seems to lead to an array"));
  CHECK(strictly(Shapes{&shapes[1]}));

  auto* suffixes = static_cast<Suffix*>(std::memset(hpvm_malloc(3 * sizeof(Suffix)), 0x51, 24));
  suffixes[0] = suffixes[1] = {"live"};
  CHECK(test::fails(strictly(suffixes), hpvm::ErrorCode::bad_object, "not all of which are live"));
  hpvm_free(suffixes);
}

// Copying each suffix by itself would take 40 GB.
void many_pointers_share_one_text() {
  const std::string text(400000, 't');
  for (const bool is_ascending : {true, false}) {
    std::vector<Suffix> all;
    for (std::size_t i = 0; i < text.size(); i += 2) {
      all.push_back({text.c_str() + (is_ascending ? i : text.size() - 2 - i)});
    }
    const auto snapshot = test::ok(strictly(all));
    const auto copy = snapshot.view();
    CHECK(copy->back().text - copy->front().text == all.back().text - all.front().text);
    CHECK(std::strlen(copy->front().text) == std::strlen(all.front().text));
  }
}

}  // namespace

int main() {
  test::in_new_process<Payloads>(
      [] {
        return test::ok(strictly(Payloads{
            with_payload(Packet{4, {}}, 4, 8), with_payload(Packet{20, {}}, 4, 24),
            with_payload(Header{'h', 16}, 8, 24), with_payload(Named{"name", 16}, 16, 32)}));
      },
      [](const Payloads& own) {
        CHECK(has_payload(own.tiny, 4, 8) && has_payload(own.packet, 4, 24));
        CHECK(has_payload(own.header, 8, 24) && has_payload(own.named, 16, 32));
        CHECK(std::strcmp(own.named->name, "name") == 0);
      },
      test::Bytes::vary);

  test::in_new_process<Texts>(
      [] {
        const std::string line = "GET /index.html HTTP/1.1";
        const std::string other = "a head, and then a tail";
        const std::wstring wide = L"wide characters";
        return test::ok(strictly(Texts{{line.data(), 3},
                                       line.c_str(),
                                       {other.data(), 6},
                                       other.c_str() + 2,
                                       {wide.data(), 1},
                                       wide.c_str(),
                                       {table, table + 8},
                                       {wide_table, 5},
                                       {"Ada", "Lovelace"}}));
      },
      [](const Texts& own) {
        CHECK(own.verb.data() == own.line && std::strlen(own.line) == 24);
        CHECK(own.middle == own.head.data() + 2 && std::strlen(own.middle) == 21);
        CHECK(own.initial.data() == own.wide && std::wcslen(own.wide) == 15);
        CHECK(own.table.end - own.table.begin == 8 && own.table.begin[7] == 8);
        CHECK(own.blob.bytes[4] == 5 && std::strcmp(own.person.last, "Lovelace") == 0);
      });

  test::in_new_process<Counted>(
      [] {
        auto* numbers = static_cast<double*>(hpvm_calloc(10, sizeof(double)));
        numbers[9] = 9;
        return test::ok(strictly(Counted{numbers, numbers}));
      },
      [](const Counted& own) { CHECK(own.some == own.all && own.all[9] == 9); });

  test::here(what_cannot_be_known_is_reported);
  test::here(many_pointers_share_one_text);
}
