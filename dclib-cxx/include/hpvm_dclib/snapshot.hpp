// Taking a snapshot, and using one wherever its bytes are.
#ifndef HPVM_DCLIB_SNAPSHOT_HPP
#define HPVM_DCLIB_SNAPSHOT_HPP

#include <cstdint>
#include <type_traits>
#include <utility>

#include "allocator.hpp"
#include "detail/device_use.hpp"
#include "detail/root.hpp"
#include "result.hpp"

namespace hpvm {

// What becomes of a pointer that a snapshot cannot follow.
enum class Untracked : std::uint32_t {
  keep = HPVM_UNTRACKED_KEEP,  // its bits are kept; it is counted, and its field is reported once
  null = HPVM_UNTRACKED_NULL,
  error = HPVM_UNTRACKED_ERROR,
};

struct Options {
  Untracked untracked = Untracked::keep;
  // Looks for addresses in all plain data and checks every inference, at any cost in time.
  // HPVM_AUDIT=1 in the environment does the same for every snapshot.
  bool audit = false;
};

// See hpvm_set_threads.
inline void set_threads(unsigned count) noexcept { hpvm_set_threads(count); }

// One use of a snapshot, which ends with this object. The snapshot's bytes must outlive it.
template <class T>
class View {
 public:
  View() noexcept = default;
  View(View&& other) noexcept
      : buf_(std::exchange(other.buf_, nullptr)), root_(std::exchange(other.root_, nullptr)) {}
  View& operator=(View&& other) noexcept {
    View taken(std::move(other));
    std::swap(buf_, taken.buf_);
    std::swap(root_, taken.root_);
    return *this;
  }
  View(const View&) = delete;
  View& operator=(const View&) = delete;
  ~View() { hpvm_dc_close(buf_); }

  T& operator*() const noexcept { return *root_; }
  T* operator->() const noexcept { return root_; }
  T* get() const noexcept { return root_; }
  HpvmBuf* buf() const noexcept { return buf_; }

 private:
  friend struct detail::Access;
  View(void* bytes, void* root) noexcept
      : buf_(static_cast<HpvmBuf*>(bytes)), root_(static_cast<T*>(root)) {}

  HpvmBuf* buf_ = nullptr;
  T* root_ = nullptr;
};

// Owns a buffer that holds a T and all it reaches.
template <class T>
struct Snapshot {
  HpvmBuf* buf = nullptr;

  Snapshot() noexcept = default;
  Snapshot(Snapshot&& other) noexcept : buf(std::exchange(other.buf, nullptr)) {}
  Snapshot& operator=(Snapshot&& other) noexcept {
    hpvm_dc_release(std::exchange(buf, std::exchange(other.buf, nullptr)));
    return *this;
  }
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot() { hpvm_dc_release(buf); }

  // use_on_device now, and done_use_on_device when the view goes.
  View<T> view() const& {
    void* root = hpvm_dc_view_v2(buf, detail::root<T, detail::Role::read>());
    return detail::Access::make<View<T>>(buf, root);
  }
  View<T> view() const&& = delete;
};

template <class T>
class Message;
template <class T>
class Loan;

namespace detail {

// Lets a call take a snapshot, a view of one, or a topic's message.
template <class T>
const HpvmBuf* buffer_of(const Snapshot<T>& snapshot) noexcept {
  return snapshot.buf;
}
template <class T>
const HpvmBuf* buffer_of(const View<T>& view) noexcept {
  return view.buf();
}
template <class T>
const HpvmBuf* buffer_of(const Message<T>& message) noexcept {
  return message.buf();
}

template <class T>
bool write(HpvmBuf*& buf, T* object, const Options& options, hpvm_error* error) {
  const hpvm_options raw = {static_cast<std::uint32_t>(options.untracked),
                            {options.audit ? std::uint32_t{HPVM_DC_AUDIT} : 0}};
  return hpvm_dc_snapshot_v2(&buf, detail::address_of(object), root<T, Role::write>(), &raw,
                             error) == HPVM_OK;
}

}  // namespace detail

template <class T>
Result<Snapshot<std::remove_cv_t<T>>> try_snapshot(T* object, const Options& options = {}) {
  Result<Snapshot<std::remove_cv_t<T>>> result;
  detail::write(detail::Access::value(result).buf, object, options, detail::Access::error(result));
  return result;
}

// Replaces the contents of `snapshot` and reuses its memory. `snapshot.buf` may change. A snapshot
// that is in use is refused and left alone; after any other failure it is empty.
template <class T>
Result<void> snapshot_into(Snapshot<std::remove_cv_t<T>>& snapshot, T* object,
                           const Options& options = {}) {
  Result<void> result;
  detail::write(snapshot.buf, object, options, detail::Access::error(result));
  return result;
}

}  // namespace hpvm

// Like hpvm::try_snapshot, but it prints an error and aborts.
template <class T>
hpvm::Snapshot<std::remove_cv_t<T>> hpvm_do_snapshot(T* object) {
  hpvm::Snapshot<std::remove_cv_t<T>> snapshot;
  hpvm_error error;
  if (!hpvm::detail::write(snapshot.buf, object, {}, &error)) {
    hpvm_dc_abort("hpvm_do_snapshot", error.message);
  }
  return snapshot;
}

// Makes the snapshot usable where it lies and returns its root. Any number of threads may call it,
// on the host or in a kernel. It checks the header and trusts the rest of the bytes. On the host it
// prints any error and aborts; docs/own-kernels.md says how it fails in a kernel.
template <class T>
HPVM_DC_ANYWHERE T* use_on_device(HpvmBuf* buf) {
#ifdef HPVM_DC_ON_DEVICE
  return hpvm::detail::use_in_kernel<T>(buf);
#else
  return static_cast<T*>(hpvm_dc_use_v2(buf, hpvm::detail::root<T, hpvm::detail::Role::read>()));
#endif
}

// Ends one use. On the host the last one returns the buffer to a form that holds no address. A
// kernel leaves it as it is, or threads that run one after another would each relocate it.
HPVM_DC_ANYWHERE inline void done_use_on_device([[maybe_unused]] HpvmBuf* buf) {
#ifndef HPVM_DC_ON_DEVICE
  hpvm_dc_done(buf);
#endif
}

#ifdef HPVM_DC_OPENMP
#pragma omp begin declare variant match(device = {kind(nohost)}, \
                                            implementation = {extension(allow_templates)})
template <class T>
T* use_on_device(HpvmBuf* buf) {
  return hpvm::detail::use_in_kernel<T>(buf);
}
inline void done_use_on_device(HpvmBuf* /*buf*/) {}
#pragma omp end declare variant
#endif

#endif
