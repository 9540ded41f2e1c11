// The part of changes.h that only C++ needs.
#ifndef HPVM_DCLIB_DETAIL_CHANGES_HPP
#define HPVM_DCLIB_DETAIL_CHANGES_HPP

#include <cstddef>
#include <type_traits>

namespace hpvm::detail {

// GCC shows the padding of a class that is not trivially copyable only in a variable.
template <class T>
union Unconstructed {
  __attribute__((__always_inline__)) Unconstructed() {}
  __attribute__((__always_inline__)) ~Unconstructed() {}
  T object;
};

// What is left of a field's type without its pointers and extents.
template <class T>
struct Innermost {
  using type = T;
};
template <class T>
using innermost_t = typename Innermost<
    std::remove_cv_t<std::remove_all_extents_t<std::remove_reference_t<T>>>>::type;
template <class T>
struct Innermost<T*> : Innermost<innermost_t<T>> {};
template <class T>
struct Innermost<T* __restrict> : Innermost<T*> {};

template <class T, class = void>
inline constexpr bool has_own_new = false;
template <class T>
inline constexpr bool has_own_new<T, decltype(void(T::operator new(0)))> = true;

constexpr bool contains(const char* text, const char* part) {
  const std::size_t length = __builtin_strlen(part);
  while (*text != '\0' && __builtin_strncmp(text, part, length) != 0) {
    ++text;
  }
  return *text != '\0';
}

#ifndef __clang__
template <class... Types>
inline constexpr std::size_t count_of = sizeof...(Types);
template <class T>
inline constexpr std::size_t base_count = count_of<__direct_bases(T)...>;

// An object in which just one bit is set, or a `Fallback` if a constant expression can make none.
template <class T, class Fallback>
constexpr auto with_bit([[maybe_unused]] std::size_t bit) {
  if constexpr (__is_literal_type(T) && std::is_trivially_copyable_v<T>) {
    struct {
      unsigned char bytes[sizeof(T)];
    } object{};
    object.bytes[bit / 8] = static_cast<unsigned char>(1U << bit % 8);
    return __builtin_bit_cast(T, object);
  } else {
    return Fallback{};
  }
}
#endif

// Takes what __builtin_dump_struct passes, and keeps whether one bit-field is set.
struct BitFieldReader {
  const char* wanted;
  bool is_set;

  template <class Value>
  __attribute__((__always_inline__)) void operator()(const char* /*format*/, const char* indent,
                                                     const char* /*type*/, const char* name,
                                                     std::size_t /*width*/, Value value) {
    if (__builtin_strlen(indent) == 2 && __builtin_strcmp(name, wanted) == 0) {
      is_set = value != Value{};
    }
  }
  template <class... Others, std::enable_if_t<sizeof...(Others) != 6, int> = 0>
  __attribute__((__always_inline__)) void operator()(const Others&... /*others*/) {}
};

// A member function, and the class that declares it.
template <auto Pointer>
struct Method;
template <class Function, class Class, Function Class::* Pointer>
struct Method<Pointer> {
  using type = Function;
  using owner = Class;
  static constexpr auto pointer = Pointer;
};

// `Class` cannot be deduced if a template is among the overloads.
template <class Function, class Expected = void, class Class = Expected>
constexpr auto overload(Function Class::* pointer) {
  return pointer;
}

// Its function takes the first place in the vtable that T leaves free.
template <class T>
struct VtableEnd : T {
  ~VtableEnd() noexcept;  // NOLINT(modernize-use-override): T's may not be virtual.
  virtual void hpvm_dc_end() = 0;
};

using AnyMethod = void (BitFieldReader::*)();

}  // namespace hpvm::detail

#define HPVM_DC_READ_PRIVATE(bytes, field)                        \
  __extension__({                                                 \
    ::hpvm::detail::BitFieldReader hpvm_reader = {#field, false}; \
    __builtin_dump_struct((hpvm_type*)(bytes), hpvm_reader);      \
    hpvm_reader.is_set;                                           \
  })

// A pointer to a virtual function holds its place in the vtable.
#define HPVM_DC_HAS_MOVED(left, right)                  \
  (reinterpret_cast<::hpvm::detail::AnyMethod>(left) != \
   reinterpret_cast<::hpvm::detail::AnyMethod>(right))

// No constant expression can compare two such pointers. These versions of clang fold the comparison
// even when they do not optimize, so that the assembler can be asked.
#if defined(__clang__) && __clang_major__ <= 22
#define HPVM_DC_EXPECT_PLACES(number, message, has_moved)                               \
  static __attribute__((__used__)) void hpvm_dc_places_##number() {                     \
    __asm__(".if %c0\n.error \"" HPVM_DC_STALE(message) "\"\n.endif" ::"i"(has_moved)); \
  }
#else
#define HPVM_DC_EXPECT_PLACES(number, message, has_moved) \
  HPVM_DC_PROVE(number, HPVM_DC_OR_AT_LOAD, message) { return !(has_moved); }
#endif

#endif
