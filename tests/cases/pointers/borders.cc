// Where one array ends and the next starts, as in an arena, a pointer keeps its side.
// flags: -std=c++20
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "check.hpp"

namespace {

// Puts blocks side by side, and frees nothing.
alignas(16) char arena[1 << 16];
std::size_t arena_used = 0;

template <class T>
struct Packed {
  using value_type = T;
  Packed() = default;
  template <class U>
  explicit Packed(const Packed<U>& /*other*/) {}
  T* allocate(std::size_t count) {
    void* block = arena + arena_used;
    arena_used += (count * sizeof(T) + 7) / 8 * 8;
    return static_cast<T*>(block);
  }
  void deallocate(T* /*block*/, std::size_t /*count*/) {}
  bool operator==(const Packed& /*other*/) const { return true; }
};

}  // namespace

using Numbers = std::vector<long, Packed<long>>;

struct Lane {
  Numbers samples;
  Numbers::const_iterator done;
  const long* reader;
  const long* following;
  std::span<const long> all, rest;
  const long* from HPVM_COUNT(to - from);
  const long* to;
};

struct Slice {
  const long* begin;
  const long* end;
};

struct Road {
  std::vector<Lane> lanes;
  std::vector<Slice> slices;
  std::vector<const long*> rows, stops;
  std::deque<int, Packed<int>> queue;
  std::deque<int, Packed<int>>::const_iterator waiting;
};

struct Plane {
  Numbers xs, ys;
  const long* x;
  const long* y;
};

struct Unclear {
  Numbers xs, ys;
  Numbers::const_iterator mark;
};

struct Stated {
  Numbers xs, ys;
  Numbers::const_iterator mark HPVM_COUNT(0);
  Numbers::const_iterator element HPVM_COUNT(1);
  const long* last HPVM_COUNT(0);
};

struct Reader {
  Numbers samples;
  const long* at;
};

struct Mixed {
  std::vector<long> numbers;
  std::vector<double> weights;
  const long* at;
};

struct Label {
  const char* text;
  char code[8];
};

struct Line {
  char* cursor;
  char room[8];
};

// Each is freed by itself.
struct Columns {
  long count;
  long* left HPVM_COUNT(count);
  long* right HPVM_COUNT(count);
};

namespace {

hpvm::Snapshot<Road> road() {
  Road own;
  own.lanes.resize(4);
  for (Lane& lane : own.lanes) {
    lane.samples.resize(4, &lane - own.lanes.data());
  }
  CHECK(own.lanes[0].samples.data() + 4 == own.lanes[1].samples.data());
  for (std::size_t i = 0; i < 4; ++i) {
    Lane& lane = own.lanes[i];
    const long* first = lane.samples.data();
    lane.done = lane.samples.end();
    lane.reader = first + (i == 3 ? 1 : 4);
    lane.following = own.lanes[(i + 1) % 4].samples.data();
    lane.all = lane.samples;
    lane.rest = lane.all.subspan(4);
    lane.from = first + (i % 2 == 0 ? 4 : 2);
    lane.to = first + 4;
    own.slices.push_back({first, first + 4});
    own.rows.push_back(first);
    own.stops.push_back(first + 4);
  }
  own.queue.resize(3000, 5);
  own.waiting = own.queue.begin() + 1;
  return test::ok(hpvm::try_snapshot(&own, {hpvm::Untracked::error}));
}

void check_road(const Road& own) {
  for (std::size_t i = 0; i < 4; ++i) {
    const Lane& lane = own.lanes[i];
    const long* first = lane.samples.data();
    CHECK(lane.done == lane.samples.end() && lane.reader == first + (i == 3 ? 1 : 4));
    CHECK(lane.following == own.lanes[(i + 1) % 4].samples.data());
    CHECK(lane.all.data() == first && lane.rest.data() == first + 4);
    CHECK(lane.from == first + (i % 2 == 0 ? 4 : 2) && lane.to == first + 4);
    CHECK(own.slices[i].begin == first && own.slices[i].end == first + 4);
    CHECK(own.rows[i] == first && own.stops[i] == first + 4);
  }
  CHECK(std::distance(own.waiting, own.queue.end()) == 2999 && own.waiting[2998] == 5);
}

template <class T>
bool is_suspect(const T& root, const char* text) {
  return test::fails(hpvm::try_snapshot(&root, {hpvm::Untracked::error}),
                     hpvm::ErrorCode::untracked_pointer, text);
}

void what_nothing_decides_is_reported() {
  Unclear unclear{{1, 2}, {3, 4}, {}};
  unclear.mark = unclear.xs.end();
  CHECK(is_suspect(unclear, "`Unclear.mark"));

  static struct {
    Label label;
    char text[8];
  } both{{both.text, "code"}, "text"};
  CHECK(is_suspect(both.label, "`Label.text` is taken for the end of an array"));
  Line line{line.room + 8, {}};
  const auto full = test::ok(hpvm::try_snapshot(&line, {hpvm::Untracked::error}));
  CHECK(full.view()->cursor == full.view()->room + 8);
}

void an_end_that_is_set_in_a_view_stays_one() {
  std::vector<Reader> readers(3);
  for (Reader& reader : readers) {
    reader.samples = {1, 2};
    reader.at = &reader.samples[1];
  }
  const auto snapshot = hpvm_do_snapshot(&readers);
  const auto view = snapshot.view();
  ++(*view)[0].at;
  const std::unique_ptr<std::vector<Reader>> again(
      test::ok(hpvm::restore(hpvm_do_snapshot(view.get()))));
  CHECK((*again)[0].at == (*again)[0].samples.data() + 2);

  Mixed mixed{{1}, {2}, nullptr};
  mixed.at = mixed.numbers.data();
  const auto stored = hpvm_do_snapshot(&mixed);
  ++stored.view()->at;
  const std::unique_ptr<Mixed> restored(test::ok(hpvm::restore(stored)));
  CHECK(restored->at == restored->numbers.data() + 1);
}

void blocks_that_touch_are_restored_apart() {
  std::vector<Columns> all(50);
  for (Columns& own : all) {
    own = {8, new long[8](), new long[8]()};
  }
  const std::unique_ptr<std::vector<Columns>> copy(test::ok(hpvm::restore(hpvm_do_snapshot(&all))));
  for (const std::vector<Columns>* each : {&all, copy.get()}) {
    for (const Columns& own : *each) {
      delete[] own.left;
      delete[] own.right;
    }
  }
}

}  // namespace

int main() {
  test::in_new_process<Road>(road, check_road, test::Bytes::vary);
  test::in_new_process<Plane>(
      [] {
        Plane own{{1, 2}, {3, 4}, nullptr, nullptr};
        own.x = own.xs.data();
        own.y = own.ys.data();
        CHECK(own.y == own.x + 2);
        return test::ok(hpvm::try_snapshot(&own, {hpvm::Untracked::error}));
      },
      [](const Plane& own) { CHECK(own.x == own.xs.data() && own.y == own.ys.data()); });
  test::in_new_process<Stated>(
      [] {
        Stated own{{1, 2}, {3, 4}, {}, {}, nullptr};
        own.mark = own.xs.end();
        own.element = own.ys.begin();
        own.last = own.xs.data() + 2;
        return test::ok(hpvm::try_snapshot(&own, {hpvm::Untracked::error}));
      },
      [](const Stated& own) {
        CHECK(own.mark == own.xs.end() && own.element == own.ys.begin());
        CHECK(own.last == own.xs.data() + 2);
      });
  test::here(what_nothing_decides_is_reported);
  test::here(an_end_that_is_set_in_a_view_stays_one);
  test::here(blocks_that_touch_are_restored_apart);
}
