// The trip that each type with a model must survive.
#ifndef HPVM_TEST_ROUND_TRIP_HPP
#define HPVM_TEST_ROUND_TRIP_HPP

#include <memory>

#include "check.hpp"

namespace test {

template <class T>
hpvm::Snapshot<T> strict_snapshot(const T& object) {
  return ok(hpvm::try_snapshot(&object, {hpvm::Untracked::error}));
}

// `verify` sees the copy in another process, a snapshot of a view, and a restored graph. `change`
// then grows that graph, which is destroyed at last.
template <class T, class Make, class Verify, class Change>
void round_trip(Make make, Verify verify, Change change, Bytes bytes = Bytes::repeatable) {
  const auto take = [&] { return strict_snapshot(*std::unique_ptr<T>(make())); };
  in_new_process<T>(take, verify, bytes);
  here([&] {
    const hpvm::Snapshot<T> first = take(), second = strict_snapshot(*first.view());
    verify(*second.view());
    const std::unique_ptr<T> restored(ok(hpvm::restore(second)));
    verify(*restored);
    const hpvm::Snapshot<T> third = strict_snapshot(*restored);
    verify(*third.view());
    change(*restored);
  });
}

// Whether validation refuses the snapshot once `damage` has had its root, and names this field.
template <class T, class Damage>
bool is_refused(const T& object, const char* field, Damage damage) {
  const hpvm::Snapshot<T> snapshot = strict_snapshot(object);
  const std::size_t size = snapshot.buf->total_size();
  void* bytes = hpvm_aligned_alloc(64, size);
  {
    // The damage is done to a copy of the bytes in use, so that the view ends as it began.
    const hpvm::View<T> view = snapshot.view();
    std::memcpy(bytes, static_cast<const void*>(snapshot.buf), size);
    const auto offset =
        reinterpret_cast<const char*>(&*view) - reinterpret_cast<const char*>(snapshot.buf);
    damage(static_cast<char*>(bytes) + offset);
  }
  const bool result = fails(hpvm::open<T>(bytes, size), hpvm::ErrorCode::damaged, field);
  hpvm_free(bytes);
  return result;
}

// Adds `step` to the integer at `offset` in a field of `object`, in the copy whose root is `root`.
template <class Integer, class T, class Field>
auto adding(const T& object, const Field& field, std::size_t offset, Integer step) {
  const auto at = reinterpret_cast<const char*>(&field) - reinterpret_cast<const char*>(&object);
  return [=](char* root) {
    Integer value;
    std::memcpy(&value, root + at + offset, sizeof value);
    value = static_cast<Integer>(value + step);
    std::memcpy(root + at + offset, &value, sizeof value);
  };
}

}  // namespace test

#endif
