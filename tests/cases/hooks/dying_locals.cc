// What a hook's local points to may die with the hook, or belong to the graph.
// flags: -std=c++20
// valgrind
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "check.hpp"

struct Shape {
  virtual ~Shape() = default;
  virtual int area() const = 0;
};
struct Square : Shape {
  explicit Square(int side) : sides(4, side) {}
  int area() const override { return sides[0] * sides[1]; }
  std::vector<int> sides;
};

struct Chain {
  int value;
  std::shared_ptr<Chain> next;
  std::shared_ptr<int> common;
};

struct Parsed {
  std::string text;
  std::string_view word;
  const char* cursor = nullptr;
  std::span<const std::string> lines;
  const int* number = nullptr;
};

struct Cell {
  int value = 0;
  std::vector<int> numbers;
  std::vector<std::shared_ptr<int>> commons;
  std::shared_ptr<int> cache, same;
  std::weak_ptr<int> watcher, expired;
  std::unique_ptr<Shape> shape;
  std::unique_ptr<int[]> squares;
  std::shared_ptr<Chain> chain;
  Parsed parsed;
  std::string_view label;
  std::span<const int> tail;
};

namespace {

std::string text_of(int value) { return "cell number " + std::to_string(value) + " of a few"; }

}  // namespace

template <>
void hpvm_snapshot_custom<Cell>(HpvmBuf& buf, Cell* dst_obj, Cell* original_obj) {
  const int value = original_obj->value;
  buf.copy(dst_obj->numbers, original_obj->numbers);
  buf.copy(dst_obj->commons, std::vector{original_obj->commons[1]});
  const auto computed = std::make_shared<int>(value * 10);
  buf.copy(dst_obj->cache, computed);
  buf.copy(dst_obj->same, computed);
  buf.copy(dst_obj->watcher, computed);
  const std::weak_ptr<int> expired = std::make_shared<int>(0);
  buf.copy(dst_obj->expired, expired);
  buf.copy(dst_obj->shape, std::unique_ptr<Shape>(std::make_unique<Square>(value)));
  buf.copy(dst_obj->squares, std::unique_ptr<int[]>(new int[2]{0, value * value}));

  std::shared_ptr<Chain> chain;
  for (int i = 0; i < 20; ++i) {
    chain = std::make_shared<Chain>(Chain{value + i, chain, original_obj->commons[0]});
  }
  buf.copy(dst_obj->chain, chain);

  const std::vector<std::string> lines{text_of(value), "short"};
  int* number = hpvm_new<int>(value);
  Parsed parsed{text_of(value), {}, nullptr, lines, number};
  parsed.word = std::string_view(parsed.text).substr(5, 6);
  parsed.cursor = parsed.text.data() + 12;
  buf.copy(dst_obj->parsed, parsed);
  hpvm_delete(number);

  buf.copy(dst_obj->label, text_of(-value));
  buf.copy(dst_obj->tail, std::span<const int>(original_obj->numbers).subspan(1));
}

// Its root lies in a vector that the graph brings later, so the graph is copied by a plan.
struct Late {
  std::vector<Late>* all = nullptr;
  std::shared_ptr<int> made, assigned;
};
template <>
void hpvm_snapshot_custom<Late>(HpvmBuf& buf, Late* dst_obj, Late* original_obj) {
  buf.copy(dst_obj->all, original_obj->all);
  buf.copy(dst_obj->made, std::make_shared<int>(1));
  // A pointer without an owner, so that nothing leaks.
  static int numbers[16];
  static int used = 0;
  dst_obj->assigned = std::shared_ptr<int>(std::shared_ptr<int>(), &(numbers[used++] = 2));
}

struct Mistaken {
  std::span<const int> numbers;
  const int* number = nullptr;
};
template <>
__attribute__((no_sanitize("address"))) void hpvm_snapshot_custom<Mistaken>(
    HpvmBuf& buf, Mistaken* dst_obj, Mistaken* original_obj) {
  const int local[2] = {1, 2};
  const int* volatile hidden = local;
  if (original_obj->number != nullptr) {
    buf.copy(dst_obj->number, static_cast<const int*>(hidden));
  } else {
    dst_obj->numbers = {hidden, 2};
  }
}

namespace {

hpvm::Snapshot<std::vector<Cell>> cells() {
  const std::vector commons{std::make_shared<int>(7), std::make_shared<int>(8)};
  std::vector<Cell> all(3);
  for (int i = 0; i < 3; ++i) {
    all[i].value = i + 1;
    all[i].numbers = {i, i + 1};
    all[i].commons = commons;
  }
  auto snapshot = test::ok(hpvm::try_snapshot(&all, {hpvm::Untracked::error}));
  CHECK(commons[0].use_count() == 4);
  return snapshot;
}

void check_cells(const std::vector<Cell>& all) {
  for (const Cell& cell : all) {
    const int value = cell.value;
    CHECK(*cell.cache == value * 10 && cell.same == cell.cache && cell.cache.use_count() == 2);
    CHECK(cell.watcher.lock() == cell.cache && cell.expired.expired());
    CHECK(cell.commons[0] == all[0].commons[0] && *cell.commons[0] == 8);
    CHECK(cell.shape->area() == value * value && cell.squares[1] == value * value);
    int left = 20;
    for (const Chain* link = cell.chain.get(); link != nullptr; link = link->next.get()) {
      CHECK(link->value == value + --left && link->common == all[0].chain->common);
    }
    const Parsed& parsed = cell.parsed;
    CHECK(left == 0 && parsed.text == text_of(value) && *parsed.number == value);
    CHECK(parsed.word.data() == parsed.text.data() + 5 && parsed.cursor == &parsed.text[12]);
    CHECK(parsed.lines[0] == text_of(value) && cell.label == text_of(-value));
    CHECK(cell.tail.data() == &cell.numbers[1]);
  }
}

}  // namespace

int main() {
  test::in_new_process<std::vector<Cell>>(cells, check_cells, test::Bytes::vary);
  test::here([] {
    const std::unique_ptr<std::vector<Late>, void (*)(std::vector<Late>*)> all(
        hpvm_new<std::vector<Late>>(2), [](std::vector<Late>* own) { hpvm_delete(own); });
    (*all)[0].all = all.get();
    const auto snapshot = test::ok(hpvm::try_snapshot(all->data(), {hpvm::Untracked::error}));
    const auto late = snapshot.view();
    CHECK(late->all->data() == late.get() && *late->made == 1 && *(*late->all)[1].assigned == 2);

    const int number = 0;
    Mistaken mistaken;
    CHECK(
        test::fails(hpvm::try_snapshot(&mistaken), hpvm::ErrorCode::hook, "one of its own locals"));
    mistaken.number = &number;
    CHECK(test::fails(hpvm::try_snapshot(&mistaken, {hpvm::Untracked::error}),
                      hpvm::ErrorCode::untracked_pointer, "`Mistaken.number`"));
  });
}
