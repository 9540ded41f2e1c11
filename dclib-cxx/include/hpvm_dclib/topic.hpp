// Topics: publish and subscribe through shared memory, without a copy.
#ifndef HPVM_DCLIB_TOPIC_HPP
#define HPVM_DCLIB_TOPIC_HPP

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "topic.h"
#include "topic_options.hpp"

namespace hpvm {

using TopicStats = hpvm_topic_stats;

// Any std::chrono duration. The default has no end. Including <chrono> here would take longer than
// all the rest of this library.
class Timeout {
 public:
  constexpr Timeout() noexcept = default;
  template <class Duration, class Period = typename Duration::period>
  constexpr Timeout(Duration limit) noexcept {
    const double exact = static_cast<double>(limit.count()) * 1e9 * Period::num / Period::den;
    if (exact < 9e18) {
      nanoseconds_ = exact > 0 ? static_cast<std::int64_t>(exact) : 0;
    }
  }

  // For the C interface.
  constexpr std::int64_t raw() const noexcept { return nanoseconds_; }

 private:
  std::int64_t nanoseconds_ = HPVM_FOREVER;
};

namespace detail {

// What a message and a loan have in common. `T` is const for a message.
template <class T, class Raw, void (*Release)(Raw*)>
class Carried {
 public:
  Carried() noexcept = default;
  Carried(Carried&& other) noexcept : raw_(std::exchange(other.raw_, {})) {}
  Carried& operator=(Carried&& other) noexcept {
    Carried taken(std::move(other));
    std::swap(raw_, taken.raw_);
    return *this;
  }
  Carried(const Carried&) = delete;
  Carried& operator=(const Carried&) = delete;
  ~Carried() {
    if (*this) {
      Release(&raw_);
    }
  }

  explicit operator bool() const noexcept {
    return raw_.buf != nullptr || raw_.device_buf != nullptr;
  }

  // On the host.
  T& operator*() const noexcept { return *operator->(); }
  T* operator->() const noexcept {
    if (raw_.root == nullptr) {
      hpvm_dc_abort("a topic's message",
                    "it is empty, or on a device, where only a kernel can use it");
    }
    return get();
  }
  T* get() const noexcept { return static_cast<T*>(raw_.root); }
  auto buf() const noexcept { return raw_.buf; }

  // On a device: a kernel's argument for OpenCL, the same for CUDA, and the C interface's handle.
  _cl_mem* mem() const noexcept { return hpvm_device_buf_mem(handle()); }
  HpvmBuf* address() const noexcept { return hpvm_device_buf_address(handle()); }
  auto handle() const noexcept { return raw_.device_buf; }

 protected:
  Raw raw_ = {};
};

}  // namespace detail

// A published message. It cannot be changed, and it stays while this object does.
template <class T>
class Message : public detail::Carried<const T, hpvm_message, hpvm_message_release> {
 public:
  // How many messages the topic had before this one.
  std::uint64_t sequence() const noexcept { return this->raw_.sequence; }
  // When it was published, in nanoseconds since 1970 by std::chrono::system_clock.
  std::int64_t time() const noexcept { return hpvm_message_time(&this->raw_); }

 private:
  template <class>
  friend class Subscriber;
};

// A message to fill in place. Its containers cannot grow.
template <class T>
class Loan : public detail::Carried<T, hpvm_loan, hpvm_loan_release> {
  template <class>
  friend class Publisher;
};

template <class T>
class Publisher {
 public:
  Publisher() noexcept = default;

  static Result<Publisher> open(detail::Path name, const PublisherOptions& options = {}) {
    const auto kept =
        static_cast<std::uint32_t>(options.keep_last < UINT32_MAX ? options.keep_last : UINT32_MAX);
    const hpvm_publisher_options raw = {options.domain.raw(), options.allocator.raw(),
                                        options.with_group,   options.null_untracked,
                                        {options.migrate},    kept};
    return detail::owning<Publisher>([&](hpvm_error* error) {
      return hpvm_dc_publisher_open_v2(name.text, detail::root<T, detail::Role::write>(), &raw,
                                       error);
    });
  }

  // Snapshots the object straight into shared memory. It waits only for a subscriber that holds
  // back, or for a process that was stopped with the topic's lock.
  Result<void> publish(const T* object, Timeout timeout = {}) {
    Result<void> result;
    hpvm_dc_publish_v2(handle(), detail::address_of(object), detail::root<T, detail::Role::write>(),
                       timeout.raw(), detail::Access::error(result));
    return result;
  }

  // These two copy nothing. Success empties the argument, and after a failure it is still yours.
  Result<void> publish(Loan<T>&& loan, Timeout timeout = {}) {
    Result<void> result;
    hpvm_publish_loan(handle(), &loan.raw_, timeout.raw(), detail::Access::error(result));
    return result;
  }
  Result<void> publish(DeviceSnapshot<T>&& snapshot, Timeout timeout = {}) {
    Result<void> result;
    hpvm_publish_device_buf(handle(), &snapshot.handle_.get(), timeout.raw(),
                            detail::Access::error(result));
    return result;
  }

  // Gives borrowed messages this object's shape. Until then they have that of a value-initialized
  // T.
  Result<void> set_prototype(const T* object) {
    Result<void> result;
    hpvm_dc_set_prototype_v2(handle(), detail::address_of(object),
                             detail::root<T, detail::Role::write>(), detail::Access::error(result));
    return result;
  }

  // Its values are the prototype's, or those that an earlier loan was published with.
  Result<Loan<T>> borrow() {
    Result<Loan<T>> result;
    hpvm_loan* loan = &detail::Access::value(result).raw_;
    if (hpvm_borrow(handle(), loan, detail::Access::error(result)) == HPVM_ERROR_NO_PROTOTYPE) {
      if constexpr (std::is_default_constructible_v<T>) {
        T* plain = hpvm_new<T>();
        const Result<void> set = set_prototype(plain);
        hpvm_delete(plain);
        detail::Access::pass_on(set, result);
        if (set) {
          hpvm_borrow(handle(), loan, detail::Access::error(result));
        }
      }
    }
    return result;
  }

  // A subscriber gets only what is published after it has opened, and what keep_last keeps.
  Result<void> wait_for_subscribers(std::size_t count, Timeout timeout = {}) const {
    Result<void> result;
    hpvm_wait_for_subscribers(handle(), count, timeout.raw(), detail::Access::error(result));
    return result;
  }

  // How many of its messages in shared memory wait, are kept, are held or are lent.
  std::uint64_t in_use() const noexcept { return hpvm_publisher_in_use(handle()); }
  TopicStats stats() const noexcept { return hpvm_publisher_stats(handle()); }

  // For the C interface.
  hpvm_publisher* handle() const noexcept { return handle_.get(); }

 private:
  friend struct detail::Access;
  explicit Publisher(hpvm_publisher* raw) noexcept : handle_(raw) {}

  detail::Handle<hpvm_publisher, hpvm_publisher_close> handle_;
};

template <class T>
class Subscriber {
 public:
  Subscriber() noexcept = default;

  static Result<Subscriber> open(detail::Path name, const SubscriberOptions& options = {}) {
    const hpvm_subscriber_options raw = {
        options.depth,           options.when_full == WhenFull::hold_back,
        options.with_group,      options.domain.raw(),
        options.allocator.raw(), {options.migrate}};
    return detail::owning<Subscriber>([&](hpvm_error* error) {
      return hpvm_dc_subscriber_open_v2(name.text, detail::root<T, detail::Role::read>(), &raw,
                                        error);
    });
  }

  // The oldest message that waits, or ErrorCode::timed_out. It sleeps until then, and zero polls.
  Result<Message<T>> take(Timeout timeout = {}) {
    Result<Message<T>> result;
    hpvm_take(handle(), timeout.raw(), &detail::Access::value(result).raw_,
              detail::Access::error(result));
    return result;
  }

  // It polls as readable while a message waits. Do not read or close it.
  Result<int> descriptor() {
    Result<int> result;
    detail::Access::value(result) =
        hpvm_subscriber_descriptor(handle(), detail::Access::error(result));
    return result;
  }

  std::uint64_t waiting() const noexcept { return hpvm_subscriber_waiting(handle()); }
  std::uint64_t dropped() const noexcept { return hpvm_subscriber_dropped(handle()); }
  TopicStats stats() const noexcept { return hpvm_subscriber_stats(handle()); }

  // For the C interface.
  hpvm_subscriber* handle() const noexcept { return handle_.get(); }

 private:
  friend struct detail::Access;
  explicit Subscriber(hpvm_subscriber* raw) noexcept : handle_(raw) {}

  detail::Handle<hpvm_subscriber, hpvm_subscriber_close> handle_;
};

// Of a message on a device.
template <class T>
Result<Snapshot<T>> download(const Message<T>& message) {
  return detail::downloaded<T>(message.handle());
}

}  // namespace hpvm

#endif
