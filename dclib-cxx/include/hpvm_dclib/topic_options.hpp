// What a topic's endpoint may choose: its memory domain, its allocator and its queue.
#ifndef HPVM_DCLIB_TOPIC_OPTIONS_HPP
#define HPVM_DCLIB_TOPIC_OPTIONS_HPP

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "device.hpp"
#include "topic.h"

namespace hpvm {

// Where an endpoint's messages lie. Each OpenCL or CUDA context of each process is a domain of its
// own.
class Domain {
 public:
  // The host's shared memory.
  Domain() noexcept = default;
  // The device must last until the endpoint has been opened.
  Domain(const Device& device) noexcept : raw_{HPVM_DOMAIN_DEVICE, 0, device.handle()} {}
  Domain(const Device&&) = delete;

  static Domain opencl(_cl_command_queue* queue) noexcept { return {HPVM_DOMAIN_OPENCL, queue}; }
  // The stream must outlive the endpoint and its messages.
  static Domain cuda(CUstream_st* stream) noexcept {
    return {HPVM_DOMAIN_CUDA, detail::named(stream)};
  }

  // As in UploadOptions.
  Domain accepting_vtables() const noexcept {
    Domain own = *this;
    own.raw_.accept_vtables = 1;
    return own;
  }

  // For the C interface.
  const hpvm_domain& raw() const noexcept { return raw_; }

 private:
  Domain(std::uint32_t kind, void* handle) noexcept : raw_{kind, 0, handle} {}

  hpvm_domain raw_ = {};
};

namespace detail {

template <class Placer>
auto resize_with(void* placer, std::size_t offset, std::size_t size, std::size_t new_size,
                 int) noexcept
    -> decltype(static_cast<Placer*>(placer)->resize(offset, size, new_size)) {
  return static_cast<Placer*>(placer)->resize(offset, size, new_size);
}
template <class Placer>
bool resize_with(void*, std::size_t, std::size_t, std::size_t, long) noexcept {
  return false;
}

}  // namespace detail

// Where a publisher's messages get their memory, and a subscriber's copies theirs.
class Allocator {
 public:
  static constexpr std::size_t no_room = HPVM_NO_ROOM;

  Allocator() noexcept = default;

  // Grows as it must, up to `max_size` unless that is zero.
  static Allocator dynamic(std::size_t max_size = 0) noexcept {
    return {HPVM_ALLOCATOR_DYNAMIC, max_size, 0};
  }

  // Takes all its memory when the endpoint opens. Zero messages is size / 256, up to 1024.
  static Allocator preallocated(std::size_t size, std::uint32_t max_messages = 0) noexcept {
    return {HPVM_ALLOCATOR_STATIC, size, max_messages};
  }

  // The same, but `placer` says where each message goes. It must outlive the endpoint, and has:
  //
  //   size_t allocate(size_t size, size_t alignment);            an offset, or no_room
  //   void deallocate(size_t offset, size_t size);
  //   bool resize(size_t offset, size_t size, size_t new_size);  optional; where it lies
  template <class Placer>
  static Allocator custom(Placer& placer, std::size_t size,
                          std::uint32_t max_messages = 0) noexcept {
    Allocator own(HPVM_ALLOCATOR_CUSTOM, size, max_messages);
    own.raw_.context = __builtin_addressof(placer);
    own.raw_.allocate = [](void* self, std::size_t len,
                           std::size_t alignment) noexcept -> std::size_t {
      return static_cast<Placer*>(self)->allocate(len, alignment);
    };
    own.raw_.deallocate = [](void* self, std::size_t offset, std::size_t len) noexcept {
      static_cast<Placer*>(self)->deallocate(offset, len);
    };
    own.raw_.resize = [](void* self, std::size_t offset, std::size_t len,
                         std::size_t new_len) noexcept {
      return detail::resize_with<Placer>(self, offset, len, new_len, 0) ? 1 : 0;
    };
    return own;
  }

  // For the C interface.
  const hpvm_allocator& raw() const noexcept { return raw_; }

 private:
  Allocator(std::uint32_t kind, std::size_t size, std::uint32_t max_messages) noexcept
      : raw_{kind, max_messages, size, nullptr, nullptr, nullptr, nullptr} {}

  hpvm_allocator raw_ = {};
};

struct PublisherOptions {
  Allocator allocator = {};
  // Of its borrowed messages.
  Domain domain = {};
  // A pointer that cannot be followed is null, and not an error.
  bool null_untracked = false;
  // The topic is the effective group's, and not the user's.
  bool with_group = false;
  // It may join publishers of other versions of its type.
  bool migrate = false;
  // How many of its last messages a subscriber that opens later gets.
  std::size_t keep_last = 0;
};

enum class WhenFull { drop_oldest, hold_back };

struct SubscriberOptions {
  // How many messages may wait.
  std::size_t depth = 16;
  WhenFull when_full = WhenFull::drop_oldest;
  Domain domain = {};
  Allocator allocator = {};
  bool with_group = false;
  // Messages of other versions of its type are converted.
  bool migrate = false;
};

}  // namespace hpvm

#endif
