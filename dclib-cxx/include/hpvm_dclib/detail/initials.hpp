// How libdclib runs a default constructor or a default member initializer, for a migration: the
// function in an hpvm_dc_initial. It lets no exception into libdclib.
#ifndef HPVM_DCLIB_DETAIL_INITIALS_HPP
#define HPVM_DCLIB_DETAIL_INITIALS_HPP

#include <cstddef>
#include <new>
#include <type_traits>

#include "forms.hpp"

namespace hpvm::detail {

using UseObject = void (*)(void* context, const void* object);
using LendObject = int (*)(UseObject use, void* context, char* why);

// Starts as zeros, so a field that the constructor leaves alone is zero.
template <class T>
class ZeroedRoom {
 public:
  ZeroedRoom() : bytes_(::operator new(sizeof(T), std::align_val_t{alignof(T)})) {
    // The compiler drops ordinary stores that come before a constructor.
    auto* each = static_cast<volatile unsigned char*>(bytes_);
    for (std::size_t at = 0; at < sizeof(T); ++at) {
      each[at] = 0;
    }
  }
  ZeroedRoom(const ZeroedRoom&) = delete;
  ZeroedRoom& operator=(const ZeroedRoom&) = delete;
  ZeroedRoom(ZeroedRoom&&) = delete;
  ZeroedRoom& operator=(ZeroedRoom&&) = delete;
  ~ZeroedRoom() { ::operator delete(bytes_, std::align_val_t{alignof(T)}); }

  void* get() const noexcept { return bytes_; }

 private:
  void* bytes_;
};

template <class T>
int lend_object(UseObject use, void* context, char* why) noexcept {
  return attempt(why, [=] {
    const ZeroedRoom<T> room;
    T* object = ::new (room.get()) T();
    use(context, object);
    object->T::~T();
    return true;
  });
}

// A class template may claim a default constructor that fails to compile for its `Arguments`.
template <class T, class... Arguments>
constexpr LendObject lender_of() {
  if constexpr (std::is_default_constructible_v<T> &&
                (std::is_default_constructible_v<Arguments> && ...)) {
    return lend_object<T>;
  } else {
    return nullptr;
  }
}

}  // namespace hpvm::detail

#endif
