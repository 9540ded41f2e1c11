// The loader: finds a device, loads kernels onto it, and launches them on snapshots.
#ifndef HPVM_DCLIB_DEVICE_HPP
#define HPVM_DCLIB_DEVICE_HPP

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "device.h"
#include "io.hpp"
#include "kernel.hpp"
#include "transfer.hpp"

namespace hpvm {

using DeviceInfo = hpvm_device_info;

class DeviceList {
 public:
  DeviceList() noexcept = default;

  std::size_t size() const noexcept { return size_; }
  const DeviceInfo* begin() const noexcept { return static_cast<DeviceInfo*>(block_.get()); }
  const DeviceInfo* end() const noexcept { return begin() + size_; }
  const DeviceInfo& operator[](std::size_t index) const noexcept { return begin()[index]; }

 private:
  friend class Device;

  detail::Handle<void, hpvm_free> block_;
  std::size_t size_ = 0;
};

// Bytes that a program owns.
class ProgramBytes {
 public:
  ProgramBytes() noexcept = default;
  ProgramBytes(const void* first, std::size_t count) noexcept
      : data_(static_cast<const char*>(first)), size_(count) {}

  const char* data() const noexcept { return data_; }
  std::size_t size() const noexcept { return size_; }
  const char* begin() const noexcept { return data_; }
  const char* end() const noexcept { return data_ + size_; }

 private:
  const char* data_ = nullptr;
  std::size_t size_ = 0;
};

// Owns plain data in a device's memory. A kernel takes it as a pointer.
template <class T>
class DeviceArray {
 public:
  DeviceArray() noexcept = default;

  std::size_t size() const noexcept { return handle() == nullptr ? 0 : size_; }

  // Each waits for the launches that have been started, and then moves `count` elements, to or from
  // those that start at the index `at`.
  Result<void> write(const T* first, std::size_t count, std::size_t at = 0) const {
    const std::size_t offset = detail::offset_of_range<T>(at, count, size_);
    return detail::attempt([&](hpvm_error* error) {
      hpvm_device_array_write(handle(), offset, first, count * sizeof(T), error);
    });
  }
  Result<void> read(T* first, std::size_t count, std::size_t at = 0) const {
    const std::size_t offset = detail::offset_of_range<T>(at, count, size_);
    return detail::attempt([&](hpvm_error* error) {
      hpvm_device_array_read(handle(), offset, first, count * sizeof(T), error);
    });
  }

  // For the C interface.
  hpvm_device_array* handle() const noexcept { return handle_.get(); }

 private:
  friend class Device;
  DeviceArray(hpvm_device_array* raw, std::size_t count) noexcept : handle_(raw), size_(count) {}

  detail::Handle<hpvm_device_array, hpvm_device_array_free> handle_;
  std::size_t size_ = 0;
};

namespace detail {

inline hpvm_argument snapshot_argument(const HpvmBuf* buf, bool is_const) noexcept {
  const std::uint32_t kind = is_const ? HPVM_ARGUMENT_CONST_SNAPSHOT : HPVM_ARGUMENT_SNAPSHOT;
  return {kind, 0, buf, 0, 0, 0};
}

inline hpvm_argument resident_argument(const hpvm_device_buf* buf) noexcept {
  return {HPVM_ARGUMENT_DEVICE_SNAPSHOT, 0, buf, 0, 0, 0};
}

template <class T>
hpvm_argument plain_argument(std::uint32_t kind, const T* first, std::size_t count) noexcept {
  static_assert(!std::is_pointer_v<T>,
                "a device cannot follow a host pointer; pass a snapshot or an hpvm::host_array");
  static_assert(std::is_trivially_destructible_v<T>,
                "this type owns something, so its bytes are not enough; pass a snapshot of it");
  const std::uint32_t type = std::is_floating_point_v<T>                  ? HPVM_VALUE_FLOAT
                             : std::is_integral_v<T> || std::is_enum_v<T> ? HPVM_VALUE_INTEGER
                                                                          : HPVM_VALUE_STRUCT;
  std::uint64_t fingerprint = 0;
  if constexpr (std::is_class_v<T> || std::is_union_v<T>) {
    fingerprint = root<T, Role::read>()->fingerprint;
  }
  return {kind, type, first, sizeof(T), count, fingerprint};
}

template <class T>
hpvm_argument argument(const Snapshot<T>& snapshot, bool is_const) noexcept {
  return snapshot_argument(snapshot.buf, is_const);
}
template <class T>
hpvm_argument argument(const View<T>& view, bool is_const) noexcept {
  return snapshot_argument(view.buf(), is_const || std::is_const_v<T>);
}
template <class T>
hpvm_argument argument(const DeviceSnapshot<T>& snapshot, bool /*is_const*/) noexcept {
  return resident_argument(snapshot.handle());
}
template <class T>
hpvm_argument argument(const DeviceArray<T>& array, bool /*is_const*/) noexcept {
  hpvm_argument own = plain_argument<T>(HPVM_ARGUMENT_DEVICE_ARRAY, nullptr, array.size());
  own.data = array.handle();
  return own;
}
template <class T>
hpvm_argument argument(const Message<T>& message, bool /*is_const*/) noexcept {
  return message.handle() ? resident_argument(message.handle())
                          : snapshot_argument(message.buf(), true);
}
template <class T>
hpvm_argument argument(const Loan<T>& loan, bool is_const) noexcept {
  return loan.handle() ? resident_argument(loan.handle()) : snapshot_argument(loan.buf(), is_const);
}
template <class T>
hpvm_argument argument(const Result<T>& /*result*/, bool /*is_const*/) noexcept {
  static_assert(sizeof(T) == 0, "pass what the hpvm::Result holds: *result");
  return {};
}
template <class T>
hpvm_argument argument(const T& value, bool /*is_const*/) noexcept {
  if constexpr (std::is_same_v<T, hpvm_argument>) {
    return value;
  } else if constexpr (std::is_same_v<T, HpvmBuf*> || std::is_same_v<T, const HpvmBuf*>) {
    return snapshot_argument(value, std::is_same_v<T, const HpvmBuf*>);
  } else {
    static_assert(!std::is_array_v<T>, "pass an array as hpvm::host_array(first, count)");
    return plain_argument(HPVM_ARGUMENT_VALUE, __builtin_addressof(value), 1);
  }
}

// A C string, or anything with data() and size().
struct Text {
  Text(const char* text) noexcept
      : data(text), size(text == nullptr ? 0 : __builtin_strlen(text)) {}
  template <class Bytes, class = decltype(std::declval<const Bytes&>().data())>
  Text(const Bytes& bytes) noexcept
      : data(bytes.data()), size(bytes.size() * sizeof *bytes.data()) {}

  const void* data;
  std::size_t size;
};

}  // namespace detail

// For a kernel's pointer to plain data. It goes to the device and, unless const, comes back.
template <class T>
hpvm_argument host_array(T* first, std::size_t count) noexcept {
  return detail::plain_argument(
      std::is_const_v<T> ? HPVM_ARGUMENT_CONST_ARRAY : HPVM_ARGUMENT_ARRAY, first, count);
}

// Kernels that are loaded on one device.
class DeviceProgram {
 public:
  DeviceProgram() noexcept = default;

  // Runs exactly this many threads, and waits for them. An argument is a number, a plain struct, a
  // host_array, a DeviceArray, a DeviceSnapshot, or a snapshot or view, which comes back changed
  // unless it is const. After a failure the host's snapshots and arrays are as they were.
  template <class... Arguments>
  Result<void> launch(const char* kernel, LaunchSize size, Arguments&&... arguments) const {
    return run(hpvm_launch_in_groups, kernel, size, arguments...);
  }

  // The same, but it does not wait, so it takes only values and what is on the device already. The
  // next call that waits reports a failure, and the launches after the one that failed do nothing.
  template <class... Arguments>
  Result<void> start(const char* kernel, LaunchSize size, Arguments&&... arguments) const {
    return run(hpvm_start, kernel, size, arguments...);
  }

  // What was loaded, which for a bundle is the chosen image.
  ProgramBytes image() const noexcept {
    std::size_t size = 0;
    const void* bytes = hpvm_program_image(handle_.get(), &size);
    return {bytes, size};
  }

  // What the driver has built, for Device::load_binary.
  Result<ProgramBytes> binary() const {
    Result<ProgramBytes> result;
    std::size_t size = 0;
    const void* bytes = hpvm_program_binary(handle_.get(), &size, detail::Access::error(result));
    detail::Access::value(result) = {bytes, size};
    return result;
  }

 private:
  friend struct detail::Access;
  explicit DeviceProgram(hpvm_program* raw) noexcept : handle_(raw) {}

  template <class Call, class... Arguments>
  Result<void> run(Call call, const char* kernel, const LaunchSize& size,
                   Arguments&... arguments) const {
    const std::size_t threads[3] = {size.x, size.y, size.z};
    const hpvm_argument all[] = {detail::argument(arguments, std::is_const_v<Arguments>)..., {}};
    Result<void> result;
    call(handle_.get(), kernel, threads, size.group, all, sizeof...(arguments),
         detail::Access::error(result));
    return result;
  }

  detail::Handle<hpvm_program, hpvm_program_free> handle_;
};

// An OpenCL, CUDA or HIP device. Its programs and snapshots may outlive this object.
class Device {
 public:
  Device() noexcept = default;

  // GPUs come first. Finding none is an error, which says what is missing.
  static Result<DeviceList> list() {
    Result<DeviceList> result;
    DeviceList& all = detail::Access::value(result);
    const std::size_t count = hpvm_device_list(nullptr, 0, detail::Access::error(result));
    if (count > 0) {
      void* block = detail::require_memory(hpvm_calloc(count, sizeof(DeviceInfo)));
      all.block_ = detail::Handle<void, hpvm_free>(block);
      const std::size_t now =
          hpvm_device_list(static_cast<DeviceInfo*>(block), count, detail::Access::error(result));
      all.size_ = now < count ? now : count;
    }
    return result;
  }

  // The first in the list whose api, name or platform contains `text`, in either case.
  static Result<Device> open(const char* text = "") {
    return detail::owning<Device>([&](hpvm_error* error) { return hpvm_device_open(text, error); });
  }
  // The same, among those that can run an image of this bundle.
  static Result<Device> open_for(detail::Path bundle, const char* text = "") {
    return detail::owning<Device>(
        [&](hpvm_error* error) { return hpvm_device_open_for(bundle.text, text, error); });
  }
  // By its place in the list.
  template <class Index, std::enable_if_t<std::is_integral_v<Index>, int> = 0>
  static Result<Device> open(Index index) {
    return detail::owning<Device>([&](hpvm_error* error) {
      return hpvm_device_open_at(static_cast<std::size_t>(index), error);
    });
  }

  const DeviceInfo& info() const noexcept { return *hpvm_device_describe(handle_.get()); }

  // Picks the bundle's image that suits this device.
  Result<DeviceProgram> load(const void* bundle, std::size_t size) const {
    return load_as(HPVM_PROGRAM_BUNDLE, bundle, size, nullptr);
  }
  Result<DeviceProgram> load_file(detail::Path bundle) const {
    return detail::owning<DeviceProgram>([&](hpvm_error* error) {
      return hpvm_program_load_file(handle_.get(), bundle.text, error);
    });
  }
  // OpenCL C, which may include <hpvm_dclib.h>.
  Result<DeviceProgram> load_source(detail::Text source, const char* build_options = "") const {
    return load_as(HPVM_PROGRAM_OPENCL_C, source.data, source.size, build_options);
  }
  Result<DeviceProgram> load_ptx(detail::Text ptx) const {
    return load_as(HPVM_PROGRAM_PTX, ptx.data, ptx.size, nullptr);
  }
  // What DeviceProgram::binary gave, SPIR, SPIR-V, a cubin or a fatbin.
  Result<DeviceProgram> load_binary(const void* bytes, std::size_t size) const {
    return load_as(HPVM_PROGRAM_BINARY, bytes, size, nullptr);
  }

  // The whole log of this thread's last load, until its next. An error has room for a part only.
  static const char* build_log() noexcept { return hpvm_build_log(); }

  // For a snapshot that stays on the device over several launches. `snapshot` may be a view.
  template <class SnapshotLike>
  Result<detail::Uploaded<SnapshotLike>> upload(const SnapshotLike& snapshot,
                                                const UploadOptions& options = {}) const {
    return detail::upload_with(hpvm_upload, handle_.get(), snapshot, options);
  }

  // Plain data that stays on the device: a copy of `count` elements, or so many zeros.
  template <class T>
  Result<DeviceArray<T>> array(const T* first, std::size_t count) const {
    detail::require_plain<T>();
    const std::size_t size =
        count < detail::nowhere / sizeof(T) ? count * sizeof(T) : detail::nowhere;
    Result<DeviceArray<T>> result;
    hpvm_device_array* raw =
        hpvm_device_array_new(handle(), first, size, detail::Access::error(result));
    detail::Access::value(result) = DeviceArray<T>(raw, count);
    return result;
  }
  template <class T>
  Result<DeviceArray<T>> array(std::size_t count) const {
    return array<T>(nullptr, count);
  }

  // Waits for the launches that have been started, and reports the first that has failed.
  Result<void> wait() const {
    return detail::attempt([&](hpvm_error* error) { hpvm_device_wait(handle(), error); });
  }

  // For the C interface.
  hpvm_device* handle() const noexcept { return handle_.get(); }

 private:
  friend struct detail::Access;
  explicit Device(hpvm_device* raw) noexcept : handle_(raw) {}

  Result<DeviceProgram> load_as(hpvm_program_kind kind, const void* bytes, std::size_t size,
                                const char* options) const {
    return detail::owning<DeviceProgram>([&](hpvm_error* error) {
      return hpvm_program_load(handle_.get(), kind, bytes, size, options, error);
    });
  }

  detail::Handle<hpvm_device, hpvm_device_close> handle_;
};

}  // namespace hpvm

#endif
