// Changes that move no field and rename nothing that the first release stored. With -DCHANGED each
// type has one. details.hpvm is the `all` that commit 38a457f saved, and is never written again.
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "check.hpp"

#ifdef CHANGED
#define EITHER(old, changed) changed
#define PAIR(first, second) second, first
#else
#define EITHER(old, changed) old
#define PAIR(first, second) first, second
#endif

enum class Mode : unsigned { PAIR(idle, busy) };

struct Packed {
  Mode mode : 2;
  unsigned rest : 6;
};

union Overlaid {
  Mode mode : 2;
  unsigned all;
};

struct Tagged {
  int tag;
  union {
    Mode mode : 2;
    const char* text HPVM_WHEN(tag == 1) HPVM_STRING;
  } value;
};

struct Sealed {
  Mode modes[2] HPVM_OPAQUE;
};

// The program names no enumerator of `Axis`, so the compiler need not instantiate it.
template <int First>
struct Joint {
  enum class Axis { PAIR(pitch = First, yaw) };
  enum Unit { PAIR(degrees, radians) };
  Axis axis;
};

template <class T>
struct Gauge {
  enum Unit { PAIR(metres, feet) } unit;
};

template <int... Extents>
struct Tensor {
  float values[(Extents * ...)];
};

template <class T>
struct Clamp {};
template <class T>
struct Wrap {};
template <template <class> class Policy>
struct Counter {
  int value;
};

struct Metres {};
struct Feet {};
template <class Unit>
struct Path {
  struct Step {
    double length;
  };
};

template <class T>
struct Source {
  virtual ~Source() = default;
  virtual EITHER(T, long) next(const std::vector<T>& /*history*/) { return 5; }
};

struct Point {
  float PAIR(x, y);
};

struct Sorter {
  float Point::* key;
};

struct Term {
  int kind = 0;
};

struct Constant : Term {
  EITHER(float, int) value = 1;
};

struct Formula {
  std::shared_ptr<Term> top = std::make_shared<Constant>();
};

using Rows = Tensor<PAIR(2, 3)>;
using Bounded = Counter<EITHER(Clamp, Wrap)>;
using Step = Path<EITHER(Metres, Feet)>::Step;

struct All {
  Packed packed{Mode::busy, 9};
  Overlaid overlaid{};
  Tagged tagged{};
  Sealed sealed{};
  Joint<4> joint{};
  Gauge<int> gauge{};
  Rows rows{};
  // The first release took this for the type of `rows`.
  Tensor<6, 1> column{{1, 2, 3, 4, 5, 6}};
  Bounded bounded{};
  Step step{};
  std::unique_ptr<Source<int>> source = std::make_unique<Source<int>>();
  Sorter sorter{&Point::y};
};

template <class T>
void visit(const std::string& path, bool saves, [[maybe_unused]] const char* difference) {
  const T object{};
  if (saves) {
    return test::ok(hpvm::save(hpvm_do_snapshot(&object), path.c_str()));
  }
  const auto loaded = hpvm::load<T>(path.c_str());
  CHECK(EITHER(loaded, test::fails(loaded, hpvm::ErrorCode::wrong_type, difference)));
}

void check_all(const char* path) {
  const auto loaded = test::ok(hpvm::load<All>(path));
  const All* used = use_on_device<All>(loaded.buf);
  CHECK(used->packed.mode == Mode::busy && used->source->next({}) == 5);
  done_use_on_device(loaded.buf);
  const std::unique_ptr<All> restored(test::ok(hpvm::restore(loaded)));
  CHECK(restored->column.values[5] == 6 && restored->source->next({}) == 5);
  restored->packed.rest = 0;
  test::ok(hpvm::write_back(loaded, restored.get()));
  CHECK(restored->packed.rest == 9);
}

int main(int count, char** arguments) {
  CHECK(count == 3);
  const std::string_view command = arguments[1];
  if (command == "all") {
    check_all(arguments[2]);
    return 0;
  }
  const std::string folder = std::string(arguments[2]) + "/";
  const bool saves = command == "save";
  visit<Packed>(folder + "packed", saves, "`Packed.mode` has `idle = 0` in the snapshot");
  visit<Overlaid>(folder + "overlaid", saves, "`Overlaid.mode` has `idle = 0`");
  visit<Tagged>(folder + "tagged", saves, "`Tagged.value.mode` has `idle = 0`");
  visit<Sealed>(folder + "sealed", saves, "`Sealed.modes` has `idle = 0`");
  visit<Joint<4>>(folder + "joint", saves, "axis` has `pitch = 4` in the snapshot and `yaw = 0`");
  visit<Gauge<int>>(folder + "gauge", saves, "unit` has `metres = 0`");
  visit<Rows>(folder + "rows", saves, "is `Tensor<2,3>` in the snapshot and `Tensor<3,2>` here");
  visit<Bounded>(folder + "bounded", saves, "`Counter<Clamp>` in the snapshot");
  visit<Step>(folder + "step", saves, "`Path<Metres>::Step` in the snapshot");
  visit<Source<int>>(folder + "source", saves, "`next: $0-0(vector*)` in the snapshot");
  visit<Sorter>(folder + "sorter", saves, "`Sorter.key` has `x at 0`");
  visit<Formula>(folder + "formula", saves, "`Constant.value` is `float` in the snapshot");
  visit<All>(folder + "all", saves, "`All` has changed");
}
