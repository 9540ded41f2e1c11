// The allocation functions act like their namesakes.
// valgrind
#include <cerrno>
#include <cstdint>
#include <memory>
#include <vector>

#include "check.hpp"

static int alive = 0;
static int throw_at = -1;

struct Counted {
  Counted() {
    if (alive == throw_at) {
      throw 1;
    }
    ++alive;
  }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  virtual ~Counted() { --alive; }
};
struct First {
  virtual ~First() = default;
};
struct Both : First, Counted {};

int main() {
  auto* text = static_cast<char*>(hpvm_realloc(nullptr, 4));
  std::memcpy(text, "abc", 4);
  for (std::size_t size = 5; size < 3000000; size += size / 3) {
    text = static_cast<char*>(hpvm_realloc(text, size));
    text[size - 1] = 'z';
  }
  CHECK(hpvm_realloc(text, SIZE_MAX) == nullptr && std::strcmp(text, "abc") == 0);
  hpvm_free(text);
  hpvm_free(nullptr);
  CHECK(hpvm_calloc(SIZE_MAX / 2, 4) == nullptr && errno == ENOMEM);
  CHECK(hpvm_aligned_alloc(24, 8) == nullptr && errno == EINVAL);
  for (std::size_t alignment = 1; alignment <= 1U << 24; alignment *= 2) {
    void* block = hpvm_aligned_alloc(alignment, 3);
    CHECK(block != nullptr && test::is_aligned(block, alignment));
    hpvm_free(block);
  }

  auto* moved = hpvm_new<std::unique_ptr<int>>(std::make_unique<int>(1));
  auto* filled = hpvm_new<const std::vector<int>>(3U, 7);
  CHECK(**moved == 1 && filled->size() == 3);
  hpvm_delete(moved);
  hpvm_delete(filled);

  auto* array = hpvm_new_arr<Counted>(5);
  Counted* second_base = hpvm_new<Both>();
  CHECK(alive == 6);
  hpvm_delete_arr(array);
  hpvm_delete(second_base);
  CHECK(alive == 0);

  throw_at = 3;
  try {
    hpvm_new_arr<Counted>(5);
    CHECK(false);
  } catch (int) {
    CHECK(alive == 0);
  }
  try {
    const volatile std::size_t too_many = SIZE_MAX / 4;
    hpvm_new_arr<long>(too_many);
    CHECK(false);
  } catch (const std::bad_alloc&) {
    CHECK(errno == ENOMEM);
  }

  // A leak checker must see the pointers that live on the tracked heap.
  static const auto* const kept = hpvm_new<std::vector<int>>(100U);
  CHECK(kept->size() == 100);
}
