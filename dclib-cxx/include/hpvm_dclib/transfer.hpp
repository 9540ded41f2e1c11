// A snapshot's way to a device and back, on your own OpenCL queue or CUDA stream.
#ifndef HPVM_DCLIB_TRANSFER_HPP
#define HPVM_DCLIB_TRANSFER_HPP

#include <utility>

#include "device.h"
#include "device_parts.hpp"
#include "result.hpp"
#include "snapshot.hpp"

namespace hpvm {

// Each accepts a kind of pointer that no kernel may follow. Otherwise an upload refuses it.
struct UploadOptions {
  bool accept_vtables = false;
  bool accept_untracked = false;
};

namespace detail {

template <class Raw, void (*Free)(Raw*)>
class Handle {
 public:
  explicit Handle(Raw* raw = nullptr) noexcept : raw_(raw) {}
  Handle(Handle&& other) noexcept : raw_(std::exchange(other.raw_, nullptr)) {}
  Handle& operator=(Handle&& other) noexcept {
    Free(std::exchange(raw_, std::exchange(other.raw_, nullptr)));
    return *this;
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { Free(raw_); }

  Raw* get() const noexcept { return raw_; }
  Raw*& get() noexcept { return raw_; }

 private:
  Raw* raw_;
};

// `call` takes the error to fill in, and gives what a T owns.
template <class T, class Call>
Result<T> owning(Call call) {
  Result<T> result;
  Access::value(result) = Access::make<T>(call(Access::error(result)));
  return result;
}

}  // namespace detail

// Owns a snapshot in a device's memory.
template <class T>
class DeviceSnapshot {
 public:
  DeviceSnapshot() noexcept = default;

  // The kernel's argument: a cl_mem for OpenCL, and otherwise an address on the device.
  _cl_mem* mem() const noexcept { return hpvm_device_buf_mem(handle()); }
  HpvmBuf* buf() const noexcept { return hpvm_device_buf_address(handle()); }

  // The way to one part of it, as in `on_device.field(&World::wind).write(wind)`.
  DeviceField<T> root() const noexcept { return {handle(), hpvm_device_buf_root(handle())}; }
  template <class Member, class Class>
  auto field(Member Class::* member) const noexcept {
    return root().field(member);
  }

  // For the C interface.
  hpvm_device_buf* handle() const noexcept { return handle_.get(); }

 private:
  friend struct detail::Access;
  template <class>
  friend class Publisher;
  explicit DeviceSnapshot(hpvm_device_buf* raw) noexcept : handle_(raw) {}

  detail::Handle<hpvm_device_buf, hpvm_device_buf_free> handle_;
};

namespace detail {

// Only for their types.
template <class T>
DeviceSnapshot<T> on_device(const Snapshot<T>&);
template <class T>
DeviceSnapshot<std::remove_cv_t<T>> on_device(const View<T>&);
template <class T>
DeviceSnapshot<T> on_device(const Message<T>&);

template <class SnapshotLike>
using Uploaded = decltype(detail::on_device(std::declval<const SnapshotLike&>()));

template <class Upload, class Target, class SnapshotLike>
Result<Uploaded<SnapshotLike>> upload_with(Upload upload, Target* target,
                                           const SnapshotLike& snapshot,
                                           const UploadOptions& options) {
  const hpvm_upload_options raw = {options.accept_vtables, options.accept_untracked, {}};
  return detail::owning<Uploaded<SnapshotLike>>(
      [&](hpvm_error* error) { return upload(target, detail::buffer_of(snapshot), &raw, error); });
}

template <class T>
Result<Snapshot<T>> downloaded(const hpvm_device_buf* buf) {
  Result<Snapshot<T>> result;
  Access::value(result).buf = hpvm_download(buf, Access::error(result));
  return result;
}

// As the driver names it.
inline CUstream_st* named(CUstream_st* stream) noexcept {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  return stream == nullptr ? reinterpret_cast<CUstream_st*>(2) : stream;
#else
  return stream;
#endif
}

}  // namespace detail

// One write, and then a kernel that relocates it in parallel. `snapshot` may be a view.
template <class SnapshotLike>
Result<detail::Uploaded<SnapshotLike>> upload_opencl(_cl_command_queue* queue,
                                                     const SnapshotLike& snapshot,
                                                     const UploadOptions& options = {}) {
  return detail::upload_with(hpvm_upload_opencl, queue, snapshot, options);
}

// One copy, whose pointers are already right. The stream must outlive the result.
template <class SnapshotLike>
Result<detail::Uploaded<SnapshotLike>> upload_cuda(CUstream_st* stream,
                                                   const SnapshotLike& snapshot,
                                                   const UploadOptions& options = {}) {
  return detail::upload_with(hpvm_upload_cuda, detail::named(stream), snapshot, options);
}

// Waits for the upload's queue or stream, and gives the snapshot as the kernels have left it.
template <class T>
Result<Snapshot<T>> download(const DeviceSnapshot<T>& snapshot) {
  return detail::downloaded<T>(snapshot.handle());
}

}  // namespace hpvm

#endif
