// A snapshot of a graph that lies in a snapshot, where its parts touch.
#include "check.hpp"

#include <memory>
#include <string>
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

template <class Part>
struct Outer {
  long number = 0;
  Part part;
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

}  // namespace

int main() {
  a_root_gives_the_same_snapshot<Samples>();
  a_root_gives_the_same_snapshot<Span>();
  a_root_gives_the_same_snapshot<Texts>();
  a_root_gives_the_same_snapshot<Pair>();

  const auto untracked = hpvm::ErrorCode::untracked_pointer;
  CHECK(test::fails(part_of_a_view<Samples>(), untracked, "`Samples.more` points into a snapshot"));
  CHECK(test::fails(part_of_a_view<Texts>(), untracked, "points into a snapshot"));
  const auto span = test::ok(part_of_a_view<Span>());
  const auto view = span.view();
  CHECK(view->stop == view->values.data() + 2);
}
