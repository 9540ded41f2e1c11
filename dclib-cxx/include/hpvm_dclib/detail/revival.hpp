// How `restore` allocates and frees a type as the program would: the functions in an
// hpvm_dc_revival. None lets an exception into libdclib.
#ifndef HPVM_DCLIB_DETAIL_REVIVAL_HPP
#define HPVM_DCLIB_DETAIL_REVIVAL_HPP

#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>

#include "../allocator.hpp"
#include "abi.h"
#include "layouts.h"

namespace hpvm::detail {

template <class Allocate>
void* or_null(Allocate allocate) noexcept {
#ifdef __cpp_exceptions
  try {
    return allocate();
  } catch (...) {
    return nullptr;
  }
#else
  return allocate();
#endif
}

template <bool IsArray, class... Alignment>
void* operator_memory(void* block, std::size_t size, Alignment... alignment) noexcept {
  // A program may replace the throwing forms alone.
  if (block == nullptr) {
    return or_null([=] {
      return IsArray ? ::operator new[](size, alignment...) : ::operator new(size, alignment...);
    });
  }
  IsArray ? ::operator delete[](block, alignment...) : ::operator delete(block, alignment...);
  return nullptr;
}

template <bool IsArray>
void* new_memory(void* block, std::size_t size, std::size_t align) noexcept {
#ifdef __cpp_aligned_new
  if (align > __STDCPP_DEFAULT_NEW_ALIGNMENT__) {
    return operator_memory<IsArray>(block, size, static_cast<std::align_val_t>(align));
  }
#endif
  static_cast<void>(align);
  return operator_memory<IsArray>(block, size);
}

template <auto Allocate, auto Free>
void* function_memory(void* block, std::size_t size, std::size_t /*align*/) noexcept {
  if (block == nullptr) {
    return or_null([=] { return Allocate(size); });
  }
  Free(block);
  return nullptr;
}

// Eigen's versions allocate a sparse matrix's arrays in different ways, which no layout shows. So
// an object of Eigen's own allocates each array and gives it up, or is given one to free.
template <class Matrix>
struct SparseOuter : Matrix {
  using Matrix::m_innerNonZeros;
  using Matrix::m_outerIndex;
  explicit SparseOuter(std::ptrdiff_t columns) : Matrix(0, columns) {}
};

template <class Matrix>
void* sparse_outer_memory(void* block, std::size_t size, std::size_t /*align*/) noexcept {
  using Index = typename Matrix::StorageIndex;
  return or_null([=]() -> void* {
    if (block != nullptr) {
      SparseOuter<Matrix> owner(0);
      owner.m_innerNonZeros = static_cast<Index*>(block);
      return nullptr;
    }
    SparseOuter<Matrix> matrix(static_cast<std::ptrdiff_t>(size / sizeof(Index)) - 1);
    return std::exchange(matrix.m_outerIndex, nullptr);
  });
}

template <class Storage>
struct SparseInner : Storage {
  using Storage::m_allocatedSize;
  using Storage::m_values;
};

// Eigen constructs and destroys the elements, and `restore` deals in bare memory.
template <class Storage>
void* sparse_inner_memory(void* block, std::size_t size, std::size_t /*align*/) noexcept {
  using Value = typename Storage::Scalar;
  const std::size_t count = size / sizeof(Value);
  return or_null([=]() -> void* {
    SparseInner<Storage> storage;
    if (block == nullptr) {
      storage.reserve(static_cast<std::ptrdiff_t>(count));
      detail::destroy(storage.m_values, count);
      return std::exchange(storage.m_values, nullptr);
    }
    for (std::size_t index = 0; index < count; ++index) {
      ::new (static_cast<void*>(static_cast<Value*>(block) + index)) Value;
    }
    storage.m_values = static_cast<Value*>(block);
    storage.m_allocatedSize = static_cast<std::ptrdiff_t>(count);
    return nullptr;
  });
}

// Of two overloads, the one that takes `int` is tried first.
template <class T>
auto release_object(void* block, std::size_t /*size*/, int /*first*/)
    -> decltype(T::operator delete(block)) {
  T::operator delete(block);
}
template <class T>
auto release_object(void* block, std::size_t size, long /*second*/)
    -> decltype(T::operator delete(block, size)) {
  T::operator delete(block, size);
}

template <class T, class = void>
inline constexpr bool has_own_memory = false;
template <class T>
inline constexpr bool has_own_memory<T, std::void_t<decltype(T::operator new(sizeof(T))),
                                                    decltype(release_object<T>(nullptr, 0, 0))>> =
    true;

// As `new T` allocates.
template <class T>
void* object_memory(void* block, std::size_t size, std::size_t align) noexcept {
  if constexpr (has_own_memory<T>) {
    if (block == nullptr) {
      return or_null([=] { return T::operator new(size); });
    }
    release_object<T>(block, size, 0);
    return nullptr;
  } else {
    return new_memory<false>(block, size, align);
  }
}

template <class T>
void* class_array_memory(void* block, std::size_t size, std::size_t /*align*/) noexcept {
  if (block == nullptr) {
    return or_null([=] { return T::operator new[](size); });
  }
  T::operator delete[](block);
  return nullptr;
}

template <class T, class = void>
inline constexpr hpvm_dc_memory own_array_memory = nullptr;
template <class T>
inline constexpr hpvm_dc_memory own_array_memory<
    T,
    std::void_t<decltype(T::operator new[](sizeof(T))), decltype(T::operator delete[](nullptr))>> =
    class_array_memory<T>;

template <class Allocator, class T>
struct Rebound;
template <template <class, class...> class Allocator, class Old, class... More, class T>
struct Rebound<Allocator<Old, More...>, T> {
  using type = Allocator<T, More...>;
};

// As std::allocator_traits rebinds. Its header is left out, to keep compiles short.
template <class Allocator, class T>
auto rebound(int /*first*/) -> typename Allocator::template rebind<T>::other;
template <class Allocator, class T>
auto rebound(long /*second*/) -> typename Rebound<Allocator, T>::type;

template <class Allocator, class Unit>
void* memory_in_units(void* block, std::size_t size) noexcept {
  decltype(rebound<Allocator, Unit>(0)) allocator{};
  if (block == nullptr) {
    return or_null([&] { return address_of(allocator.allocate(size / sizeof(Unit))); });
  }
  allocator.deallocate(static_cast<Unit*>(block), size / sizeof(Unit));
  return nullptr;
}

template <std::size_t Align>
struct alignas(Align) Piece {
  char bytes[Align];
};

// Elements come from the allocator itself. The library's nodes cannot be named, so they are
// allocated as so many pieces of their alignment.
template <class Allocator>
void* allocator_memory(void* block, std::size_t size, std::size_t align) noexcept {
  using Element = typename Allocator::value_type;
  if (align == alignof(Element) && size % sizeof(Element) == 0) {
    return memory_in_units<Allocator, Element>(block, size);
  }
  if (align <= alignof(void*)) {
    return memory_in_units<Allocator, void*>(block, size);
  }
  return memory_in_units<Allocator, Piece<alignof(Element)>>(block, size);
}

template <class Allocator>
constexpr hpvm_dc_memory memory_of() {
  if constexpr (std::is_default_constructible_v<Allocator>) {
    return allocator_memory<Allocator>;
  } else {
    return nullptr;
  }
}

template <class T>
void destroy_objects(void* first, std::size_t count) noexcept {
  if constexpr (std::is_destructible_v<T>) {
    detail::destroy(static_cast<T*>(first), count);
  }
}

// Null for a type whose destructor is private.
template <class T>
inline constexpr auto destroyer = std::is_destructible_v<T> ? destroy_objects<T> : nullptr;

template <class T>
inline constexpr std::uint32_t destruction =
    std::is_trivially_destructible_v<T> ? HPVM_DC_TRIVIAL : HPVM_DC_NONTRIVIAL;

template <class Sharing, class Object>
void join_array(void* object) noexcept {
  Sharing::join(*static_cast<Object*>(object));
}

template <class SharedPointer>
void* make_control(void* payload, void (*drop)(void*)) noexcept {
  return or_null([=] {
    // Never destroyed: its control block goes to the restored pointers.
    alignas(SharedPointer) char room[sizeof(SharedPointer)];
    ::new (static_cast<void*>(room)) SharedPointer(payload, drop);
    void* control = nullptr;
    __builtin_memcpy(static_cast<void*>(&control), room + HPVM_DC_SHARED_CONTROL, sizeof control);
    return control;
  });
}

}  // namespace hpvm::detail

#endif
