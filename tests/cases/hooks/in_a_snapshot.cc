// Hooks run again in a snapshot of a view, on what they made the first time.
#include "check.hpp"

#include <functional>
#include <memory>
#include <string>
#include <vector>

struct Signal {
  std::vector<int> markers;
  const float* samples = nullptr;
  int count = 0;
  std::function<void()> on_change;
};
template <>
void hpvm_snapshot_custom<Signal>(HpvmBuf& buf, Signal* dst_obj, Signal* original_obj) {
  buf.copy(dst_obj->markers, original_obj->markers);
  buf.copy_array(dst_obj->samples, original_obj->samples, original_obj->count);
}

// Its hook copies a local variable.
struct Trail {
  std::vector<std::string> stops;
};
template <>
void hpvm_snapshot_custom<Trail>(HpvmBuf& buf, Trail* dst_obj, Trail* original_obj) {
  std::vector<std::string> longer = original_obj->stops;
  longer.emplace_back(40, 'a' + longer.size());
  buf.copy(dst_obj->stops, longer);
}

struct Signals {
  std::vector<Signal> all;
  const float* inner = nullptr;
  const float* stop = nullptr;
};

struct Plain {
  Signals signals;
  Trail trail;
};

// Only the first snapshot knows how long its array is.
struct WithArray {
  Plain plain;
  std::unique_ptr<long[]> numbers = std::make_unique<long[]>(3);
};

namespace {

constexpr float samples[] = {1, 2, 3, 4, 5, 6};

Signals signals() {
  return {{{{7}, samples, 4, [] {}}, {{8, 9}, samples + 2, 4, [] {}}}, samples + 3, samples + 6};
}

void check(const Signals& copy) {
  const float* first = copy.all.at(0).samples;
  CHECK(first != samples && std::equal(samples, samples + 6, first));
  CHECK(copy.all.at(1).samples == first + 2 && copy.all[1].markers == std::vector<int>{8, 9});
  CHECK(copy.inner == first + 3 && copy.stop == first + 6 && !copy.all[0].on_change);
}

template <class T>
hpvm::Snapshot<T> strictly(const T* object) {
  return test::ok(hpvm::try_snapshot(object, {hpvm::Untracked::error}));
}

}  // namespace

int main() {
  const Signals own = signals();
  const auto first = strictly(&own);
  const auto second = strictly(first.view().get());
  CHECK(test::same_bytes(first.buf, second.buf));

  const WithArray whole{{signals(), {}}};
  const auto outer = strictly(&whole);
  const auto inner = strictly(&outer.view()->plain.signals);
  check(*inner.view());
  const auto part = strictly(&outer.view()->plain);
  check(part.view()->signals);
  CHECK(part.view()->trail.stops == std::vector{std::string(40, 'a'), std::string(40, 'b')});

  // A copy of the bytes has what the hooks made the first time.
  const auto again = strictly(outer.view().get());
  CHECK(test::same_bytes(outer.buf, again.buf));
}
