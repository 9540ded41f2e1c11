// How the calls in namespace hpvm report failure, with or without exceptions.
#ifndef HPVM_DCLIB_RESULT_HPP
#define HPVM_DCLIB_RESULT_HPP

#include <cstdint>
#include <utility>

#include "detail/abi.h"

namespace hpvm {

enum class ErrorCode : std::uint32_t {
  ok = HPVM_OK,
  out_of_memory = HPVM_ERROR_OUT_OF_MEMORY,
  invalid_argument = HPVM_ERROR_INVALID_ARGUMENT,
  untracked_pointer = HPVM_ERROR_UNTRACKED_POINTER,
  bad_object = HPVM_ERROR_BAD_OBJECT,
  hook = HPVM_ERROR_HOOK,
  in_use = HPVM_ERROR_IN_USE,
  not_a_snapshot = HPVM_ERROR_NOT_A_SNAPSHOT,
  misaligned = HPVM_ERROR_MISALIGNED,
  wrong_type = HPVM_ERROR_WRONG_TYPE,
  incompatible = HPVM_ERROR_INCOMPATIBLE,
  escaped_pointer = HPVM_ERROR_ESCAPED_POINTER,
  internal = HPVM_ERROR_INTERNAL,
  unknown_class = HPVM_ERROR_UNKNOWN_CLASS,
  truncated = HPVM_ERROR_TRUNCATED,
  damaged = HPVM_ERROR_DAMAGED,
  too_large = HPVM_ERROR_TOO_LARGE,
  io = HPVM_ERROR_IO,
  closed = HPVM_ERROR_CLOSED,
  shape_changed = HPVM_ERROR_SHAPE_CHANGED,
  unsupported = HPVM_ERROR_UNSUPPORTED,
  vtable_pointer = HPVM_ERROR_VTABLE_POINTER,
  no_device = HPVM_ERROR_NO_DEVICE,
  no_image = HPVM_ERROR_NO_IMAGE,
  build_failed = HPVM_ERROR_BUILD_FAILED,
  device = HPVM_ERROR_DEVICE,
  timed_out = HPVM_ERROR_TIMED_OUT,
  pool_full = HPVM_ERROR_POOL_FULL,
  no_prototype = HPVM_ERROR_NO_PROTOTYPE,
  kernel_failed = HPVM_ERROR_KERNEL_FAILED,
};

namespace detail {
struct Access;
}

class Error {
 public:
  // Success writes five bytes, not the whole message.
  Error() noexcept {
    raw_.code = HPVM_OK;
    raw_.message[0] = '\0';
  }

  ErrorCode code() const noexcept { return static_cast<ErrorCode>(raw_.code); }

  // The cause and the remedy. It lives as long as this object.
  const char* message() const noexcept { return raw_.message; }

 private:
  friend struct detail::Access;
  hpvm_error raw_;
};

template <class T>
class Result;

template <>
class [[nodiscard]] Result<void> {
 public:
  explicit operator bool() const noexcept { return error_.code() == ErrorCode::ok; }
  const Error& error() const noexcept { return error_; }

 private:
  friend struct detail::Access;
  Error error_;
};

// A value or an error. Taking the value of an error prints the error and aborts.
template <class T>
class [[nodiscard]] Result {
 public:
  explicit operator bool() const noexcept { return error_.code() == ErrorCode::ok; }
  const Error& error() const noexcept { return error_; }

  T& operator*() & noexcept { return *operator->(); }
  const T& operator*() const& noexcept { return *operator->(); }
  T operator*() && noexcept { return std::move(*operator->()); }

  T* operator->() noexcept {
    require_value();
    return &value_;
  }
  const T* operator->() const noexcept {
    require_value();
    return &value_;
  }

 private:
  friend struct detail::Access;

  void require_value() const noexcept {
    if (!*this) {
      hpvm_dc_abort("unchecked hpvm::Result", error_.message());
    }
  }

  T value_{};
  Error error_;
};

namespace detail {

struct Access {
  template <class T>
  static hpvm_error* error(Result<T>& result) noexcept {
    return &result.error_.raw_;
  }
  template <class T>
  static T& value(Result<T>& result) noexcept {
    return result.value_;
  }
  template <class From, class To>
  static void pass_on(const Result<From>& from, Result<To>& to) noexcept {
    to.error_ = from.error_;
  }
  // For a type whose constructor is not the user's to call.
  template <class T, class... Arguments>
  static T make(Arguments... arguments) noexcept {
    return T(arguments...);
  }
};

}  // namespace detail
}  // namespace hpvm

#endif
