// Finds out how an allocator aligns its storage, which no type says. None of these lets an
// exception into libdclib.
#ifndef HPVM_DCLIB_DETAIL_ALIGNMENT_HPP
#define HPVM_DCLIB_DETAIL_ALIGNMENT_HPP

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "abi.h"
#include "revival.hpp"

namespace hpvm::detail {

// The least alignment of some blocks from it, or zero if it gives none. Blocks of one size lie at
// regular distances, and may all be better aligned than is promised. So sizes and gaps vary.
template <bool IsForArrays, class Allocator>
std::int64_t probe_alignment(Allocator allocator) noexcept {
  using Element = typename Allocator::value_type;
  constexpr std::size_t most_blocks = 40;
  struct Block {
    void* volatile start;
    void* volatile gap;
    std::size_t count;
  } blocks[most_blocks];
  std::uintptr_t alignment = HPVM_DC_MOST_PROMISED;
  std::size_t taken = 0;
  for (; taken < most_blocks && alignment > HPVM_DC_ALWAYS_PROMISED; ++taken) {
    const std::size_t size = (alignment / 4 * (taken % 5)) + (16 * taken) + 8;
    // An allocator for nodes may give only one at a time.
    const std::size_t count = IsForArrays ? 1 + (size / sizeof(Element)) : 1;
    Block& block = blocks[taken];
    block.start = or_null([&] { return address_of(allocator.allocate(count)); });
    if (block.start == nullptr) {
      break;
    }
    block.gap = __builtin_malloc(size);
    block.count = count;
    const std::uintptr_t bits = alignment | reinterpret_cast<std::uintptr_t>(block.start);
    alignment = bits & (~bits + 1);
  }
  for (std::size_t index = taken; index-- > 0;) {
    allocator.deallocate(static_cast<Element*>(blocks[index].start), blocks[index].count);
    __builtin_free(blocks[index].gap);
  }
  return taken == 0 ? 0 : static_cast<std::int64_t>(alignment);
}

// For an allocator without state, which is asked once.
template <class Allocator, bool IsForArrays>
std::int64_t promise_of_type(const char* /*header*/) noexcept {
  if constexpr (std::is_default_constructible_v<Allocator>) {
    static const std::int64_t alignment = probe_alignment<IsForArrays>(Allocator());
    return alignment;
  } else {
    return 0;
  }
}

// For the allocator of the container whose header lies `Offset` bytes into it.
template <class Container, std::size_t Offset, bool IsForArrays>
std::int64_t promise_of_object(const char* header) noexcept {
  const auto allocator = reinterpret_cast<const Container*>(header - Offset)->get_allocator();
  const void* state = __builtin_addressof(allocator);
  thread_local unsigned char last_state[sizeof allocator];
  thread_local std::int64_t alignment = 0;
  if (alignment == 0 || __builtin_memcmp(last_state, state, sizeof allocator) != 0) {
    __builtin_memcpy(last_state, state, sizeof allocator);
    alignment = probe_alignment<IsForArrays>(allocator);
  }
  return alignment;
}

// For an allocator that must not be called. `Bits` has one for each alignment that it may give.
template <std::int64_t Bits>
std::int64_t named_alignments(const char* /*header*/) noexcept {
  return Bits | HPVM_DC_ONLY_NAMED;
}

}  // namespace hpvm::detail

#endif
