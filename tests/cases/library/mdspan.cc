// An mdspan keeps pointing into what it views, and brings that along if nothing else does.
// needs gcc 16
// flags: -std=c++26
#include <array>
#include <mdspan>
#include <numeric>
#include <string>
#include <vector>

#include "check.hpp"

constexpr std::size_t dynamic = std::dynamic_extent;
using Grid = std::mdspan<double, std::dextents<std::size_t, 2>>;
using Strided = std::mdspan<const int, std::dextents<int, 2>, std::layout_stride>;

struct Field {
  Grid grid;  // comes before the vector that it views
  std::vector<double> cells;
  std::mdspan<double, std::extents<short, 2, dynamic, 2>, std::layout_left> corner;
  std::array<std::string, 4> names;
  std::mdspan<std::string, std::extents<int, 2, 2>> table;
  std::mdspan<double, std::extents<int>> scalar;
  Grid empty, null;
};

// Nothing else holds what these view.
struct Views {
  std::vector<Strided> windows;
  std::mdspan<const std::string, std::dextents<unsigned char, 1>> texts;
};

struct Skipped {
  std::mdspan<double, std::extents<int, 2, 2>> fixed HPVM_SKIP;
  Grid grid HPVM_SKIP;
};

static std::vector<int> counting(std::size_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

static void views_into_the_graph() {
  test::in_new_process<Field>(
      [] {
        Field field{{},
                    std::vector<double>(12, 0.5),
                    {},
                    {"a", "b", std::string(40, 'c'), "d"},
                    decltype(field.table)(nullptr),
                    decltype(field.scalar)(nullptr),
                    {},
                    {}};
        field.grid = Grid(field.cells.data(), 3, 4);
        field.corner = decltype(field.corner)(&field.cells[4], 2);
        field.table = decltype(field.table)(field.names.data());
        field.scalar = decltype(field.scalar)(&field.cells[11]);
        field.empty = Grid(field.cells.data() + 12, 0, 7);
        field.grid[2, 3] = 23;
        return hpvm_do_snapshot(&field);
      },
      [](const Field& field) {
        CHECK(field.grid.data_handle() == field.cells.data() && field.grid.extent(1) == 4);
        CHECK(field.grid[2, 3] == 23 && &field.corner[1, 1, 1] == &field.cells[11]);
        CHECK(&field.table[1, 0] == &field.names[2] && field.table[1, 0] == std::string(40, 'c'));
        CHECK(&field.scalar[] == &field.cells[11]);
        CHECK(field.empty.data_handle() == field.cells.data() + 12 && field.empty.extent(1) == 7);
        CHECK(field.null.data_handle() == nullptr && field.null.empty());
      });
}

// Each array ends with its last viewed element, so the sanitizer sees any read past that.
static void views_that_bring_their_elements() {
  test::in_new_process<Views>(
      [] {
        const std::vector<int> numbers = counting(3 + 200 + 8 + 1);
        const std::vector<std::string> texts{"one", std::string(30, 't')};
        Views views{{}, decltype(views.texts)(texts.data(), 2)};
        const Strided::mapping_type mapping(Strided::extents_type(3, 5), std::array{100, 2});
        for (const int first : {3, 0, 1}) {
          views.windows.emplace_back(numbers.data() + first, mapping);
        }
        return hpvm_do_snapshot(&views);
      },
      [](const Views& views) {
        CHECK(views.windows[0][2, 4] == 211 && views.windows[1][1, 1] == 102);
        CHECK(views.windows[0].data_handle() == views.windows[1].data_handle() + 3);
        CHECK(views.texts[1] == std::string(30, 't'));
      });
}

#ifdef __GLIBCXX__
struct Padded {
  std::mdspan<const int, std::dextents<int, 3>, std::layout_right_padded<8>> rows;
  std::mdspan<const int, std::extents<int, 3, 2>, std::layout_left_padded<4>> columns;
};

static void padded_layouts() {
  test::in_new_process<Padded>(
      [] {
        const std::vector<int> rows = counting((2 * 3 * 8) - 3);
        const std::vector<int> columns = counting(4 + 3);
        const Padded own{decltype(own.rows)(rows.data(), 2, 3, 5),
                         decltype(own.columns)(columns.data())};
        return hpvm_do_snapshot(&own);
      },
      [](const Padded& own) { CHECK(own.rows[1, 2, 4] == 44 && own.columns[2, 1] == 6); });
}
#endif

static void skipped_views() {
  test::in_new_process<Skipped>(
      [] {
        double cells[4] = {};
        const Skipped own{decltype(own.fixed)(cells), Grid(cells, 1, 4)};
        return hpvm_do_snapshot(&own);
      },
      [](const Skipped& own) { CHECK(own.fixed.data_handle() == nullptr && own.grid.empty()); });
}

template <std::size_t Rows, std::size_t Columns>
using Fixed = std::mdspan<const int, std::extents<int, Rows, Columns>>;

static void what_is_refused() {
  const std::vector<int> numbers = counting(12);
  const Fixed<3, 4> fixed(numbers.data());
  const auto other = hpvm_do_snapshot(&fixed);
  CHECK(test::fails(hpvm::open<Fixed<4, 3>>(other.buf, other.buf->total_size()),
                    hpvm::ErrorCode::wrong_type,
                    "`extents 3, 4` in the snapshot and `extents 4, 3`"));

  double cells[12] = {};
  const Grid grid(cells, 3, 4);
  // The last two multiply to a small number if the product wraps.
  const std::array<std::size_t, 2> forgeries[] = {
      {4, 4}, {3, ~std::size_t{0}}, {(1ULL << 62) + 1, 4}, {1ULL << 32, 1ULL << 32}};
  for (const auto& extents : forgeries) {
    const auto snapshot = hpvm_do_snapshot(&grid);
    Grid* copy = use_on_device<Grid>(snapshot.buf);
    const Grid::extents_type own = copy->extents();
    void* place = memmem(copy, sizeof(Grid), &own, sizeof own);
    std::memcpy(place, extents.data(), sizeof extents);
    done_use_on_device(snapshot.buf);
    CHECK(test::fails(hpvm::open<Grid>(snapshot.buf, snapshot.buf->total_size()),
                      hpvm::ErrorCode::damaged, "mdspan"));
  }
}

int main() {
  views_into_the_graph();
  views_that_bring_their_elements();
#ifdef __GLIBCXX__
  padded_layouts();
#endif
  skipped_views();
  test::here(what_is_refused);
}
