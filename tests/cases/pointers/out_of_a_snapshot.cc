// A snapshot of a graph that lies in a snapshot, where its parts touch.
#include "check.hpp"

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct Samples {
  std::vector<double> values;
  double* more = nullptr;
};

struct Span {
  std::vector<double> values;
  const double* stop = nullptr;
};

struct Texts {
  std::unique_ptr<long[]> numbers;
  std::vector<long> values;
  const char* literal = nullptr;
};

// The end of the first is the start of the second.
struct Pair {
  std::vector<double> first;
  std::vector<double> second;
  const double* stops[2] = {};
  const double* starts[2] = {};
};

// A view, a count and a vtable each account for less than their neighbours point to.
struct Shape {
  virtual ~Shape() = default;
  long sides = 0;
};

struct Viewed {
  char* bytes = nullptr;
  std::string_view head;
};

struct Counted {
  double* all = nullptr;
  double* first HPVM_COUNT(2) = nullptr;
};

struct Shapes {
  Shape* all = nullptr;
};

// Its end is where a block starts.
struct Bordering {
  std::vector<double> values;
  const double* stop = nullptr;
  long* more HPVM_COUNT(2) = nullptr;
};

template <class Part>
struct Outer {
  long number = 0;
  Part part;
  std::vector<double> after = {5, 6};
};

namespace {

void fill(Samples& own) {
  own = {{1, 2}, hpvm_new_arr<double>(2)};
  own.more[1] = 7;
}
void fill(Span& own) {
  own.values = {1, 2};
  own.stop = own.values.data() + 2;
}
void fill(Texts& own) { own = {std::make_unique<long[]>(3), {1, 2}, "literal"}; }
void fill(Pair& own) {
  own = {{1, 2}, {3, 4}};
  own.starts[0] = own.first.data();
  own.starts[1] = own.second.data();
  own.stops[0] = own.starts[0] + 2;
  own.stops[1] = own.starts[1] + 2;
}

void fill(Viewed& own) {
  own.bytes = hpvm_new_arr<char>(200);
  own.head = {own.bytes, 4};
}
void fill(Counted& own) { own.all = own.first = hpvm_new_arr<double>(10); }
void fill(Shapes& own) { own.all = hpvm_new_arr<Shape>(3); }
void fill(Bordering& own) {
  own = {{1, 2}, nullptr, hpvm_new_arr<long>(2)};
  own.stop = own.values.data() + 2;
}

template <class T>
void a_root_gives_the_same_snapshot() {
  T own;
  fill(own);
  const auto first = hpvm_do_snapshot(&own);
  const auto again = hpvm_do_snapshot(first.view().get());
  CHECK(test::same_bytes(first.buf, again.buf));

  const std::size_t size = first.buf->total_size();
  auto* bytes = static_cast<HpvmBuf*>(std::memcpy(std::malloc(size), first.buf, size));
  CHECK(test::same_bytes(first.buf, hpvm_do_snapshot(use_on_device<T>(bytes)).buf));
  std::free(bytes);
}

template <class T>
auto part_of_a_view() {
  Outer<T> own;
  fill(own.part);
  const auto whole = hpvm_do_snapshot(&own);
  return hpvm::try_snapshot(&whole.view()->part, {hpvm::Untracked::error});
}

template <class... T>
void a_root_is_whole_and_a_part_is_refused() {
  (a_root_gives_the_same_snapshot<T>(), ...);
  CHECK((test::fails(part_of_a_view<T>(), hpvm::ErrorCode::untracked_pointer,
                     "points into a snapshot") &&
         ...));
}

template <class T>
std::unique_ptr<T> restored(hpvm::Result<hpvm::Snapshot<T>> snapshot) {
  return std::unique_ptr<T>(test::ok(hpvm::restore(test::ok(std::move(snapshot)))));
}

void an_end_stays_an_end() {
  a_root_gives_the_same_snapshot<Span>();
  a_root_gives_the_same_snapshot<Pair>();
  const auto span = restored(part_of_a_view<Span>());
  CHECK(span->stop == span->values.data() + 2);
  const auto pair = restored(part_of_a_view<Pair>());
  CHECK(pair->stops[0] == pair->first.data() + 2 && pair->starts[1] == pair->second.data());
  const auto bordering = test::ok(part_of_a_view<Bordering>());
  const auto view = bordering.view();
  CHECK(view->stop == view->values.data() + 2);
}

void a_neighbour_outside_the_part_is_no_end() {
  Outer<Pair> own;
  fill(own.part);
  own.part.starts[0] = own.after.data();
  const auto whole = hpvm_do_snapshot(&own);
  const auto view = whole.view();
  CHECK(view->part.starts[0] == view->part.stops[1]);
  CHECK(test::fails(hpvm::try_snapshot(&view->part, {hpvm::Untracked::error}),
                    hpvm::ErrorCode::untracked_pointer, "`Pair.starts[]` points into a snapshot"));
}

}  // namespace

int main() {
  a_root_is_whole_and_a_part_is_refused<Samples, Texts, Viewed, Counted, Shapes>();
  an_end_stays_an_end();
  a_neighbour_outside_the_part_is_no_end();
}
