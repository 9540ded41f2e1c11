// What `migrate` has done to a snapshot.
#ifndef HPVM_DCLIB_CHANGES_HPP
#define HPVM_DCLIB_CHANGES_HPP

#include <cstddef>
#include <cstdint>

#include "buffer.h"
#include "snapshot.hpp"

namespace hpvm {

enum class ChangeKind : std::uint32_t {
  defaulted = HPVM_CHANGE_DEFAULTED,
  dropped = HPVM_CHANGE_DROPPED,
  converted = HPVM_CHANGE_CONVERTED,
  renamed = HPVM_CHANGE_RENAMED,
};

// One difference between the stored types and the program's.
struct Change {
  ChangeKind kind;
  const char* subject;  // a type, or a type and its field, as in "Sensor.gain"
  const char* text;     // a sentence that starts with the subject
};

// A range of Change. It and their texts last as long as the snapshot.
class Changes {
 public:
  struct Iterator {
    const hpvm_change* at;

    Change operator*() const noexcept {
      return {static_cast<ChangeKind>(at->kind), at->subject, at->text};
    }
    Iterator& operator++() noexcept {
      ++at;
      return *this;
    }
    bool operator==(Iterator other) const noexcept { return at == other.at; }
    bool operator!=(Iterator other) const noexcept { return at != other.at; }
  };

  explicit Changes(const HpvmBuf* buf) noexcept : first_(hpvm_changes(buf, &size_)) {}

  Iterator begin() const noexcept { return {first_}; }
  Iterator end() const noexcept { return {first_ + size_}; }
  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  Change operator[](std::size_t index) const noexcept { return *Iterator{first_ + index}; }

 private:
  std::size_t size_ = 0;
  const hpvm_change* first_;
};

// It is empty unless the snapshot was migrated. `snapshot` may be a view or a topic's message.
template <class SnapshotLike>
auto changes(const SnapshotLike& snapshot) noexcept
    -> decltype(detail::buffer_of(snapshot), Changes(nullptr)) {
  return Changes(detail::buffer_of(snapshot));
}

}  // namespace hpvm

#endif
