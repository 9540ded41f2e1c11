// libdclib-new.a: every form of the global operator new and delete, on the tracked heap.
#include <hpvm_dclib/detail/abi.h>

#include <cstddef>
#include <new>

// The pkg-config module asks the linker for this, so that this file is linked even where another
// library already offers the operators.
extern "C" const char hpvm_dc_new_is_linked = 1;

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void __asan_unpoison_memory_region(const volatile void*, std::size_t);

namespace {

constexpr std::align_val_t usual{__STDCPP_DEFAULT_NEW_ALIGNMENT__};
enum Form { single, array };

void* allocate(std::size_t size, std::align_val_t alignment, Form form) {
  for (;;) {
    if (void* block = hpvm_dc_operator_new(static_cast<std::size_t>(alignment), size, form)) {
      return block;
    }
    const std::new_handler handler = std::get_new_handler();
    if (handler == nullptr) {
      throw std::bad_alloc();
    }
    handler();
  }
}

void* try_allocate(std::size_t size, std::align_val_t alignment, Form form) noexcept {
  try {
    return allocate(size, alignment, form);
  } catch (...) {
    return nullptr;
  }
}

// Abseil frees memory that it has poisoned, since AddressSanitizer's own allocator would clear
// that.
void release(void* block) noexcept {
  if (__asan_unpoison_memory_region != nullptr && block != nullptr) {
    __asan_unpoison_memory_region(block, (hpvm_dc_live_size(block, "hpvm_free") + 7) / 8 * 8);
  }
  hpvm_free(block);
}

}  // namespace

using std::align_val_t;
using std::nothrow_t;
using std::size_t;

void* operator new(size_t size) { return allocate(size, usual, single); }
void* operator new[](size_t size) { return allocate(size, usual, array); }
void* operator new(size_t size, align_val_t alignment) { return allocate(size, alignment, single); }
void* operator new[](size_t size, align_val_t alignment) {
  return allocate(size, alignment, array);
}
void* operator new(size_t size, const nothrow_t&) noexcept {
  return try_allocate(size, usual, single);
}
void* operator new[](size_t size, const nothrow_t&) noexcept {
  return try_allocate(size, usual, array);
}
void* operator new(size_t size, align_val_t alignment, const nothrow_t&) noexcept {
  return try_allocate(size, alignment, single);
}
void* operator new[](size_t size, align_val_t alignment, const nothrow_t&) noexcept {
  return try_allocate(size, alignment, array);
}

void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, size_t) noexcept { release(block); }
void operator delete(void* block, align_val_t) noexcept { release(block); }
void operator delete(void* block, size_t, align_val_t) noexcept { release(block); }
void operator delete(void* block, const nothrow_t&) noexcept { release(block); }
void operator delete(void* block, align_val_t, const nothrow_t&) noexcept { release(block); }
void operator delete[](void* block) noexcept { release(block); }
void operator delete[](void* block, size_t) noexcept { release(block); }
void operator delete[](void* block, align_val_t) noexcept { release(block); }
void operator delete[](void* block, size_t, align_val_t) noexcept { release(block); }
void operator delete[](void* block, const nothrow_t&) noexcept { release(block); }
void operator delete[](void* block, align_val_t, const nothrow_t&) noexcept { release(block); }
