// Only the live elements of an inplace_vector are copied.
// needs gcc 16
// no libc++
// flags: -std=c++26
#include <inplace_vector>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "check.hpp"

using Numbers = std::inplace_vector<int, 4>;

struct alignas(64) Wide {
  char letter;
};

struct Node {
  int value;
  std::inplace_vector<std::unique_ptr<Node>, 2> children;
};

struct Shelf {
  const std::string* chosen;  // comes before the vector that it points into
  std::inplace_vector<std::string, 3> names;
  Numbers empty, full, shrunk;
  Numbers::const_iterator position, end;
  std::inplace_vector<std::string, 0> none;
  std::inplace_vector<char, 300> letters;
  std::inplace_vector<Wide, 2> wide;
  std::inplace_vector<Numbers, 3> rows;
  std::optional<Numbers> maybe;
  std::set<Numbers> keys;
  Node tree;
  Numbers skipped HPVM_SKIP;
};

static void elements_of_each_kind() {
  test::in_new_process<Shelf>(
      [] {
        const auto shelf = std::make_unique<Shelf>();
        shelf->names = {"short", std::string(40, 'n'), std::string(50, 'x')};
        shelf->names.pop_back();
        shelf->chosen = &shelf->names[1];
        shelf->full = shelf->shrunk = shelf->skipped = {1, 2, 3, 4};
        shelf->shrunk.resize(1);
        shelf->position = shelf->full.begin() + 2;
        shelf->end = shelf->shrunk.end();
        shelf->letters.assign(257, 'l');
        shelf->wide.push_back({'w'});
        shelf->rows = {{5}, {}};
        shelf->maybe = Numbers{6};
        shelf->keys = {{2}, {1, 9}, {}};
        shelf->tree.children.push_back(std::make_unique<Node>(7));
        return hpvm_do_snapshot(shelf.get());
      },
      [](const Shelf& shelf) {
        CHECK(shelf.names.size() == 2 && shelf.names[0] == "short");
        CHECK(shelf.chosen == &shelf.names[1] && *shelf.chosen == std::string(40, 'n'));
        CHECK(shelf.empty.empty() && shelf.skipped.empty());
        CHECK(shelf.full == Numbers{1, 2, 3, 4} && shelf.shrunk == Numbers{1});
        CHECK(shelf.position == shelf.full.begin() + 2 && shelf.end == shelf.shrunk.end());
        CHECK(shelf.letters.size() == 257 && shelf.letters.back() == 'l');
        CHECK(shelf.wide[0].letter == 'w' && test::is_aligned(shelf.wide.data(), 64));
        CHECK(shelf.rows.size() == 2 && shelf.rows[0] == Numbers{5} && shelf.maybe == Numbers{6});
        CHECK(shelf.keys.contains({1, 9}) && shelf.tree.children[0]->value == 7);
      });
}

static void equal_vectors_give_equal_bytes() {
  const Numbers fresh{1};
  Numbers shrunk{1, 2, 3, 4};
  shrunk.resize(1);
  CHECK(test::same_bytes(hpvm_do_snapshot(&fresh).buf, hpvm_do_snapshot(&shrunk).buf));
}

static void values_and_plain_sizes_are_written_back() {
  Numbers numbers{1, 2};
  const auto snapshot = hpvm_do_snapshot(&numbers);
  snapshot.view()->back() = 5;
  test::ok(hpvm::write_back(snapshot, &numbers));
  CHECK(numbers == Numbers{1, 5});
  snapshot.view()->push_back(6);
  test::ok(hpvm::write_back(snapshot, &numbers));
  CHECK(numbers == Numbers{1, 5, 6});
  CHECK(*std::unique_ptr<Numbers>(test::ok(hpvm::restore(snapshot))) == numbers);
  snapshot.view()->resize(1);
  test::ok(hpvm::write_back(snapshot, &numbers));
  CHECK(numbers == Numbers{1});

  std::inplace_vector<std::string, 2> names{"a", "b"};
  const auto other = hpvm_do_snapshot(&names);
  names.pop_back();
  CHECK(test::fails(hpvm::write_back(other, &names), hpvm::ErrorCode::shape_changed, "elements"));
}

struct Padded {
  char letter;
  int number;
};

struct Hooked {
  Numbers numbers;
  std::inplace_vector<Padded, 3> padded;
  union {
    std::inplace_vector<char, 7> letters = {};
    long word;
  };
  int added;
};

template <>
void hpvm_snapshot_custom(HpvmBuf& /*buf*/, Hooked* dst_obj, Hooked* original_obj) {
  dst_obj->added = original_obj->numbers[0] + dst_obj->numbers[1];
}

static void plain_elements_make_plain_data() {
  test::in_new_process<Hooked>(
      [] {
        Hooked own{{1, 2}, {{'p', 3}}, {}, 0};
        own.letters.assign(7, 'u');
        return hpvm_do_snapshot(&own);
      },
      [](const Hooked& own) {
        CHECK(own.numbers == Numbers{1, 2} && own.added == 3 && own.letters.back() == 'u');
        CHECK(own.padded.size() == 1 && own.padded[0].number == 3);
      });
}

static void a_damaged_size_is_refused() {
  const Numbers numbers{1, 2};
  for (const unsigned size : {5U, ~0U}) {
    const auto snapshot = hpvm_do_snapshot(&numbers);
    // The size follows the elements.
    std::memcpy(use_on_device<Numbers>(snapshot.buf)->data() + 4, &size, sizeof size);
    done_use_on_device(snapshot.buf);
    CHECK(test::fails(hpvm::open<Numbers>(snapshot.buf, snapshot.buf->total_size()),
                      hpvm::ErrorCode::damaged, "inplace_vector"));
  }
}

int main() {
  elements_of_each_kind();
  plain_elements_make_plain_data();
  test::here(equal_vectors_give_equal_bytes);
  test::here(values_and_plain_sizes_are_written_back);
  test::here(a_damaged_size_is_refused);
}
