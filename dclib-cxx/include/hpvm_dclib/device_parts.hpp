// Parts of what lies on a device, which can be read and written without moving the rest.
#ifndef HPVM_DCLIB_DEVICE_PARTS_HPP
#define HPVM_DCLIB_DEVICE_PARTS_HPP

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "device.h"
#include "result.hpp"

namespace hpvm {

template <class T>
class DeviceSpan;

namespace detail {

// An offset that every call refuses, and that stays so when a field's is added.
inline constexpr std::size_t nowhere = std::size_t{1} << 62;

template <class T>
constexpr std::size_t offset_of_range(std::size_t at, std::size_t count,
                                      std::size_t size) noexcept {
  return at <= size && count <= size - at ? at * sizeof(T) : nowhere;
}

template <class T>
constexpr void require_plain() noexcept {
  static_assert(
      std::is_trivially_destructible_v<T> && !std::is_polymorphic_v<T> && !std::is_pointer_v<T>,
      "only plain data can be moved by itself; go on with field(), elements() or follow()");
}

template <class Call>
Result<void> attempt(Call call) {
  Result<void> result;
  call(Access::error(result));
  return result;
}

// How many elements lie in the object itself.
template <class T>
struct FixedArray : std::integral_constant<std::size_t, std::extent_v<T>> {
  using element = std::remove_extent_t<T>;
};
template <class T, std::size_t N>
struct FixedArray<std::array<T, N>> : std::integral_constant<std::size_t, N> {
  using element = T;
};

}  // namespace detail

// An object in a snapshot on a device. It must not outlive that DeviceSnapshot.
template <class T>
class DeviceField {
 public:
  DeviceField() noexcept = default;

  // As in `world.field(&World::grid).field(&Grid::cells)`. It moves nothing.
  template <class Member, class Class>
  DeviceField<std::remove_cv_t<Member>> field(Member Class::* member) const noexcept {
    static_assert(!std::is_function_v<Member>, "name a data member");
    Member T::* const own = member;
    std::size_t distance = 0;
    __builtin_memcpy(&distance, static_cast<const void*>(&own), sizeof distance);
    return {buf_, offset_ + distance};
  }

  // Each waits for the launches that have been started.
  Result<void> write(const T& value) const {
    detail::require_plain<T>();
    return detail::attempt([&](hpvm_error* error) {
      hpvm_device_buf_write(buf_, offset_, __builtin_addressof(value), sizeof(T), error);
    });
  }
  template <class Value = T>
  Result<Value> read() const {
    static_assert(std::is_same_v<Value, T>);
    detail::require_plain<T>();
    Result<Value> result;
    hpvm_device_buf_read(buf_, offset_, __builtin_addressof(detail::Access::value(result)),
                         sizeof(T), detail::Access::error(result));
    return result;
  }

  // Those of an array, or of a container with data() and size(), such as a vector or a matrix.
  auto elements() const {
    if constexpr (detail::FixedArray<T>::value > 0) {
      using Span = DeviceSpan<std::remove_cv_t<typename detail::FixedArray<T>::element>>;
      Result<Span> result;
      detail::Access::value(result) = Span(buf_, offset_, detail::FixedArray<T>::value);
      return result;
    } else {
      using Span = DeviceSpan<
          std::remove_cv_t<std::remove_pointer_t<decltype(std::declval<const T&>().data())>>>;
      return peek<Span>([&](const T& own, auto offset_of) {
        return Span(buf_, offset_of(own.data()), static_cast<std::size_t>(own.size()));
      });
    }
  }

  // What a pointer, a unique_ptr or a shared_ptr leads to.
  auto follow() const {
    using Field =
        DeviceField<std::remove_cv_t<std::remove_reference_t<decltype(*std::declval<const T&>())>>>;
    return peek<Field>([&](const T& own, auto offset_of) {
      return Field(buf_, own ? offset_of(__builtin_addressof(*own)) : detail::nowhere);
    });
  }

 private:
  template <class>
  friend class DeviceField;
  template <class>
  friend class DeviceSpan;
  template <class>
  friend class DeviceSnapshot;
  DeviceField(const hpvm_device_buf* buf, std::size_t offset) noexcept
      : buf_(buf), offset_(offset) {}

  // `use` gets a copy of the object's bytes, whose pointers it must not follow.
  template <class Part, class Use>
  Result<Part> peek(Use use) const {
    Result<Part> result;
    alignas(T) unsigned char bytes[sizeof(T)];
    std::size_t base = 0;
    if (hpvm_dc_device_buf_peek(buf_, offset_, bytes, sizeof(T), &base,
                                detail::Access::error(result)) == HPVM_OK) {
      detail::Access::value(result) =
          use(*reinterpret_cast<const T*>(bytes), [&](const void* pointer) {
            const auto address = reinterpret_cast<std::uintptr_t>(pointer);
            const std::size_t inside = address - reinterpret_cast<std::uintptr_t>(bytes);
            return inside < sizeof(T) ? offset_ + inside : address - base;
          });
    }
    return result;
  }

  const hpvm_device_buf* buf_ = nullptr;
  std::size_t offset_ = detail::nowhere;
};

// Elements that lie side by side in a snapshot on a device. It must not outlive that
// DeviceSnapshot.
template <class T>
class DeviceSpan {
 public:
  DeviceSpan() noexcept = default;

  std::size_t size() const noexcept { return size_; }
  DeviceField<T> operator[](std::size_t index) const noexcept { return {buf_, place(index, 1)}; }

  // Each moves `count` elements, to or from those that start at the index `at`.
  Result<void> write(const T* first, std::size_t count, std::size_t at = 0) const {
    detail::require_plain<T>();
    return detail::attempt([&](hpvm_error* error) {
      hpvm_device_buf_write(buf_, place(at, count), first, count * sizeof(T), error);
    });
  }
  Result<void> read(T* first, std::size_t count, std::size_t at = 0) const {
    detail::require_plain<T>();
    return detail::attempt([&](hpvm_error* error) {
      hpvm_device_buf_read(buf_, place(at, count), first, count * sizeof(T), error);
    });
  }

 private:
  template <class>
  friend class DeviceField;
  DeviceSpan(const hpvm_device_buf* buf, std::size_t offset, std::size_t size) noexcept
      : buf_(buf), offset_(offset), size_(size) {}

  std::size_t place(std::size_t at, std::size_t count) const noexcept {
    const std::size_t distance = detail::offset_of_range<T>(at, count, size_);
    return distance == detail::nowhere ? distance : offset_ + distance;
  }

  const hpvm_device_buf* buf_ = nullptr;
  std::size_t offset_ = detail::nowhere;
  std::size_t size_ = 0;
};

}  // namespace hpvm

#endif
