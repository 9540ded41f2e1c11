// unmodelled.hpvm is what `save` wrote at commit 38a457f, which had no model for mdspan or for
// inplace_vector. It is never written again.
// needs gcc 16
#include <inplace_vector>
#include <mdspan>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "check.hpp"

using Grid = std::mdspan<double, std::dextents<int, 2>>;

struct Filter {
  virtual ~Filter() = default;
  [[nodiscard]] virtual int last() const = 0;
};

struct Window : Filter {
  [[nodiscard]] int last() const override { return taps.back(); }
  std::inplace_vector<int, 4> taps;
  Grid scratch HPVM_SKIP;
};

struct Field {
  std::vector<double> cells;
  Grid grid HPVM_SKIP;
  std::inplace_vector<short, 6> steps;
  const short* step;
  std::inplace_vector<char, 5> code;
  std::inplace_vector<std::string, 2> notes HPVM_SKIP;
  std::unique_ptr<Filter> filter;
};

static void verify(const Field& field) {
  CHECK(field.cells == std::vector{1.5, 2.5} && field.grid.empty() && field.notes.empty());
  CHECK(field.steps == std::inplace_vector<short, 6>{0x1234, 0x5678, 9});
  CHECK(field.code.size() == 2 && field.code[1] == 'k');
  CHECK(field.step == &field.steps[1] && field.filter->last() == 8);
}

static void save(const char* path) {
  auto window = std::make_unique<Window>();
  window->taps = {7, 8};
  Field field{{1.5, 2.5}, {},           {0x1234, 0x5678, 9}, nullptr,
              {'o', 'k'}, {"left out"}, std::move(window)};
  field.grid = Grid(field.cells.data(), 1, 2);
  field.step = &field.steps[1];
  test::ok(hpvm::save(hpvm_do_snapshot(&field), path));
}

static void check(const char* path) {
  const auto mapped = test::ok(hpvm::map<Field>(path));
  verify(*mapped.view());
  const auto snapshot = test::ok(hpvm::load<Field>(path));
  const std::unique_ptr<Field> restored(test::ok(hpvm::restore(snapshot)));
  verify(*restored);
  {
    const auto view = snapshot.view();
    verify(*view);
    const auto again = hpvm_do_snapshot(&*view);
    verify(*again.view());
    view->steps[2] = 10;
  }
  test::ok(hpvm::write_back(snapshot, restored.get()));
  CHECK(restored->steps[2] == 10);
}

// The stored schema allows any size, and the program's own model does not.
static void check_damage(const char* path) {
  const auto snapshot = test::ok(hpvm::load<Field>(path));
  const short size = 7;
  std::memcpy(snapshot.view()->steps.data() + 6, &size, sizeof size);
  CHECK(test::fails(hpvm::open<Field>(snapshot.buf, snapshot.buf->total_size()),
                    hpvm::ErrorCode::damaged, "steps"));
}

int main(int /*count*/, char** arguments) {
  if (arguments[1] == std::string_view("save")) {
    save(arguments[2]);
    return 0;
  }
  check(arguments[2]);
  check_damage(arguments[2]);
}
