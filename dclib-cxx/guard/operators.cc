// libdclib-guard: stops a program that frees a part of a snapshot, as a container in a view does
// when it grows. Each operator delete here checks the address, and then calls the one that the
// program would otherwise use. A program's own take their place.
//
// It is a shared library, since a copy inside another would hide the program's own operators from
// that one. The archive is for static programs.
#include <dlfcn.h>
#include <hpvm_dclib/detail/abi.h>

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

// The pkg-config module asks the linker for this, since the only caller may be the C++ library.
extern "C" __attribute__((weak)) const char hpvm_dc_guard_is_linked = 1;

namespace {

template <class... More>
using Delete = void (*)(void*, More...) noexcept;

// `simpler` is what the standard's operator does. It serves where the C++ library is linked
// statically.
template <int Form, class... More>
void forward(const char* symbol, Delete<More...> simpler, void* block, More... more) noexcept {
  static std::atomic<Delete<More...>> known{nullptr};
  Delete<More...> next = known.load(std::memory_order_relaxed);
  if (next == nullptr) {
    next = reinterpret_cast<Delete<More...>>(dlsym(RTLD_NEXT, symbol));
    next = next != nullptr ? next : simpler;
    known.store(next, std::memory_order_relaxed);
  }
  next(block, more...);
}

using Align = std::align_val_t;
using Size = std::size_t;

}  // namespace

#define WEAK __attribute__((weak))

// The array forms end in these.
WEAK void operator delete(void* block) noexcept {
  hpvm_dc_check_free(block);
  forward<0>("_ZdlPv", +[](void* own) noexcept { std::free(own); }, block);
}

WEAK void operator delete(void* block, Size size) noexcept {
  hpvm_dc_check_free(block);
  forward<1>("_ZdlPvm", +[](void* own, Size) noexcept { ::operator delete(own); }, block, size);
}

WEAK void operator delete(void* block, Align align) noexcept {
  hpvm_dc_check_free(block);
  forward<2>(
      "_ZdlPvSt11align_val_t", +[](void* own, Align) noexcept { std::free(own); }, block, align);
}

WEAK void operator delete(void* block, Size size, Align align) noexcept {
  hpvm_dc_check_free(block);
  forward<3>(
      "_ZdlPvmSt11align_val_t",
      +[](void* own, Size, Align own_align) noexcept { ::operator delete(own, own_align); }, block,
      size, align);
}
