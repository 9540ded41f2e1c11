// A block that its owner has poisoned for AddressSanitizer is whole again when it is reused.
// module: dclib-new
#include <cstddef>
#include <string>

#include "check.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void __asan_poison_memory_region(const volatile void*, std::size_t);

int main() {
  for (std::size_t size = 32; size < 300; size += 8) {
    void* block = ::operator new(size);
    if (__asan_poison_memory_region != nullptr) {
      __asan_poison_memory_region(block, size);
    }
    ::operator delete(block);
    const std::string text(size - 1, 'x');
    const auto snapshot = hpvm_do_snapshot(&text);
    CHECK(*snapshot.view() == text);
  }
}
