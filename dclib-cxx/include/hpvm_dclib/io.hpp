// Snapshots that leave the process: in bytes, files, pipes and sockets. Every call that reads one
// validates it first.
#ifndef HPVM_DCLIB_IO_HPP
#define HPVM_DCLIB_IO_HPP

#include <cstddef>
#include <cstdint>
#include <utility>

#include "detail/root.hpp"
#include "result.hpp"
#include "snapshot.hpp"

namespace hpvm {

struct ReadOptions {
  // A larger snapshot is refused before anything is allocated. Zero is 1 GiB for a stream, and no
  // limit otherwise.
  std::uint64_t max_size = 0;
  // Leaves out the checks that an honest program's graph can fail.
  bool trusted = false;
  // A snapshot of an earlier or later version of the type is converted. `max_size` then also
  // limits the result.
  bool migrate = false;
};

namespace detail {

// A C string, a std::string or a std::filesystem::path.
struct Path {
  Path(const char* path) noexcept : text(path) {}
  template <class Text, class = decltype(std::declval<const Text&>().c_str())>
  Path(const Text& path) noexcept : text(path.c_str()) {}

  const char* text;
};

inline hpvm_read_options raw(const ReadOptions& options) noexcept {
  return {options.max_size, options.trusted ? 1U : 0U, {options.migrate ? 1U : 0U}};
}

template <class T, class Input, class Read>
Result<Snapshot<T>> read_with(Read read, Input input, const ReadOptions& options) {
  Result<Snapshot<T>> result;
  const hpvm_read_options own = raw(options);
  Access::value(result).buf = read(input, root<T, Role::read>(), &own, Access::error(result));
  return result;
}

}  // namespace detail

// Validates the snapshot at `bytes` and makes it usable there. A refusal leaves the bytes alone.
template <class T>
Result<View<T>> open(void* bytes, std::size_t size, const ReadOptions& options = {}) {
  Result<View<T>> result;
  const hpvm_read_options own = detail::raw(options);
  const hpvm_dc_root* type = detail::root<T, detail::Role::read>();
  if (void* root = hpvm_dc_open_v2(bytes, size, type, &own, detail::Access::error(result))) {
    detail::Access::value(result) = detail::Access::make<View<T>>(bytes, root);
  }
  return result;
}

// Replaces the file atomically and durably. `snapshot` may be a view.
template <class SnapshotLike>
auto save(const SnapshotLike& snapshot, detail::Path path)
    -> decltype(detail::buffer_of(snapshot), Result<void>()) {
  Result<void> result;
  hpvm_dc_save(detail::buffer_of(snapshot), path.text, detail::Access::error(result));
  return result;
}

// Like save, but the file is an LZ4 frame, which load recognizes and map refuses.
template <class SnapshotLike>
auto save_compressed(const SnapshotLike& snapshot, detail::Path path)
    -> decltype(detail::buffer_of(snapshot), Result<void>()) {
  Result<void> result;
  hpvm_dc_save_compressed(detail::buffer_of(snapshot), path.text, detail::Access::error(result));
  return result;
}

template <class T>
Result<Snapshot<T>> load(detail::Path path, const ReadOptions& options = {}) {
  return detail::read_with<T>(hpvm_dc_load_v2, path.text, options);
}

// Like load, for a snapshot that lies in memory. It is copied, so it needs no alignment.
template <class T>
Result<Snapshot<T>> load_bytes(const void* bytes, std::size_t size,
                               const ReadOptions& options = {}) {
  Result<Snapshot<T>> result;
  const hpvm_read_options own = detail::raw(options);
  detail::Access::value(result).buf = hpvm_dc_load_bytes_v2(
      bytes, size, detail::root<T, detail::Role::read>(), &own, detail::Access::error(result));
  return result;
}

// Like load, but the snapshot is a private mapping of the file, which is never altered.
template <class T>
Result<Snapshot<T>> map(detail::Path path, const ReadOptions& options = {}) {
  return detail::read_with<T>(hpvm_dc_map_v2, path.text, options);
}

// Writes the snapshot to a pipe or a stream socket. `snapshot` may be a view.
template <class SnapshotLike>
auto send(int descriptor, const SnapshotLike& snapshot)
    -> decltype(detail::buffer_of(snapshot), Result<void>()) {
  Result<void> result;
  hpvm_dc_send(descriptor, detail::buffer_of(snapshot), detail::Access::error(result));
  return result;
}

// Like send, but it writes an LZ4 frame, which receive recognizes.
template <class SnapshotLike>
auto send_compressed(int descriptor, const SnapshotLike& snapshot)
    -> decltype(detail::buffer_of(snapshot), Result<void>()) {
  Result<void> result;
  hpvm_dc_send_compressed(descriptor, detail::buffer_of(snapshot), detail::Access::error(result));
  return result;
}

// Reads one snapshot, and no byte of the next. The end of the stream is ErrorCode::closed.
template <class T>
Result<Snapshot<T>> receive(int descriptor, const ReadOptions& options = {}) {
  return detail::read_with<T>(hpvm_dc_receive_v2, descriptor, options);
}

}  // namespace hpvm

#endif
