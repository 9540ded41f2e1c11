// libdclib-guard: tells libdclib the length of each block from new[], which a unique_ptr<T[]> does
// not keep. Each operator here calls the one that the program would otherwise use.
#include <dlfcn.h>
#include <hpvm_dclib/detail/abi.h>

#include <cstddef>
#include <cstdlib>
#include <initializer_list>
#include <new>

using Align = std::align_val_t;
using NoThrow = const std::nothrow_t&;
using Size = std::size_t;

// A C program has no C++ library, and a static one may have linked none of its operators.
// NOLINTBEGIN(readability-redundant-declaration): these make the references weak.
__attribute__((weak)) void* operator new(Size);
__attribute__((weak)) void* operator new(Size, Align);
__attribute__((weak)) void* operator new(Size, NoThrow) noexcept;
__attribute__((weak)) void* operator new(Size, Align, NoThrow) noexcept;
// NOLINTEND(readability-redundant-declaration)

namespace {

// Where the C++ library is linked statically, or is only a plugin's, these do what its array forms
// would.
namespace standard {

void* from_malloc(Size size, Align align = Align{alignof(std::max_align_t)}) noexcept {
  void* block = nullptr;
  const auto least = static_cast<Size>(align) < sizeof block ? sizeof block : Size(align);
  return posix_memalign(&block, least, size == 0 ? 1 : size) == 0 ? block : nullptr;
}

// Only the C++ library can throw std::bad_alloc.
template <class... More>
void* out_of_memory(const char* symbol, Size size, More... more) {
  for (const char* name : {"libstdc++.so.6", "libc++abi.so.1"}) {
    void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (void* single = library != nullptr ? dlsym(library, symbol) : nullptr) {
      return reinterpret_cast<void* (*)(Size, More...)>(single)(size, more...);
    }
  }
  hpvm_dc_abort("operator new[]", "out of memory");
}

template <class... More>
void* allocate(Size size, More... more) {
  void* (*const single)(Size, More...) = ::operator new;
  if (single != nullptr) {
    return single(size, more...);
  }
  void* block = from_malloc(size, more...);
  const char* symbol = sizeof...(More) == 0 ? "_Znwm" : "_ZnwmSt11align_val_t";
  return block != nullptr ? block : out_of_memory(symbol, size, more...);
}

template <class... More>
void* try_allocate(Size size, More... more, NoThrow tag) {
  void* (*const single)(Size, More..., NoThrow) noexcept = ::operator new;
  return single != nullptr ? single(size, more..., tag) : from_malloc(size, more...);
}

void release(void* block) noexcept { ::operator delete(block); }
void release_aligned(void* block, Align align) noexcept { ::operator delete(block, align); }
void release_sized(void* block, Size) noexcept { ::operator delete[](block); }
void release_both(void* block, Size, Align align) noexcept { ::operator delete[](block, align); }
void abandon(void* block, NoThrow) noexcept { ::operator delete[](block); }
void abandon_aligned(void* block, Align align, NoThrow) noexcept {
  ::operator delete[](block, align);
}

}  // namespace standard

// A call comes by the operator's name, or because libdclib has redirected it from a library that
// precedes this one. Each route has its own operator to go on to.
enum Route { by_name, redirected };

constexpr int form_count = 10;
extern const hpvm_dc_array_operator operators[form_count];

template <Route Way, int Form, class Function>
Function* next(Function* standard) noexcept {
  if (Way == redirected) {
    return reinterpret_cast<Function*>(operators[Form].first);
  }
  static Function* known = nullptr;
  Function* found = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (found == nullptr) {
    found = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, operators[Form].symbol));
    found = found != nullptr ? found : standard;
    __atomic_store_n(&known, found, __ATOMIC_RELAXED);
  }
  return found;
}

void* noted(void* block, Size size) noexcept {
  hpvm_dc_note_array(block, size);
  return block;
}

}  // namespace

// The operators are aliases, so that the table can tell them from those that take their place.
// `usual` is what the standard's operator does.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define FORMS(NEW, DELETE)                                                                        \
  NEW(0, "_Znam", allocate<>, (Size size), (size), noexcept(false))                               \
  NEW(1, "_ZnamSt11align_val_t", allocate<Align>, (Size size, Align align), (size, align),        \
      noexcept(false))                                                                            \
  NEW(2, "_ZnamRKSt9nothrow_t", try_allocate<>, (Size size, NoThrow tag), (size, tag), noexcept)  \
  NEW(3, "_ZnamSt11align_val_tRKSt9nothrow_t", try_allocate<Align>,                               \
      (Size size, Align align, NoThrow tag), (size, align, tag), noexcept)                        \
  DELETE(4, "_ZdaPv", release, (void* block), (block))                                            \
  DELETE(5, "_ZdaPvSt11align_val_t", release_aligned, (void* block, Align align), (block, align)) \
  DELETE(6, "_ZdaPvm", release_sized, (void* block, Size size), (block, size))                    \
  DELETE(7, "_ZdaPvmSt11align_val_t", release_both, (void* block, Size size, Align align),        \
         (block, size, align))                                                                    \
  DELETE(8, "_ZdaPvRKSt9nothrow_t", abandon, (void* block, NoThrow tag), (block, tag))            \
  DELETE(9, "_ZdaPvSt11align_val_tRKSt9nothrow_t", abandon_aligned,                               \
         (void* block, Align align, NoThrow tag), (block, align, tag))

#define DEFINE_NEW(form, symbol, usual, parameters, arguments, throws)     \
  static void* own_##form parameters throws __asm__("own" symbol);         \
  static void* own_##form parameters throws {                              \
    return noted(next<by_name, form>(standard::usual) arguments, size);    \
  }                                                                        \
  static void* redirected_##form parameters throws {                       \
    return noted(next<redirected, form>(standard::usual) arguments, size); \
  }                                                                        \
  void* operator new[] parameters throws __attribute__((weak, alias("own" symbol)));

#define DEFINE_DELETE(form, symbol, usual, parameters, arguments)   \
  static void own_##form parameters noexcept __asm__("own" symbol); \
  static void own_##form parameters noexcept {                      \
    hpvm_dc_forget_array(block);                                    \
    next<by_name, form>(standard::usual) arguments;                 \
  }                                                                 \
  static void redirected_##form parameters noexcept {               \
    hpvm_dc_forget_array(block);                                    \
    next<redirected, form>(standard::usual) arguments;              \
  }                                                                 \
  void operator delete[] parameters noexcept __attribute__((weak, alias("own" symbol)));

FORMS(DEFINE_NEW, DEFINE_DELETE)

#define ROW(form, symbol, name)                                               \
  {symbol, reinterpret_cast<void*>(static_cast<decltype(&own_##form)>(name)), \
   reinterpret_cast<void*>(own_##form), reinterpret_cast<void*>(redirected_##form)},
#define NEW_ROW(form, symbol, ...) ROW(form, symbol, ::operator new[])
#define DELETE_ROW(form, symbol, ...) ROW(form, symbol, ::operator delete[])
// NOLINTEND(bugprone-macro-parentheses)

namespace {

const hpvm_dc_array_operator operators[form_count] = {FORMS(NEW_ROW, DELETE_ROW)};

__attribute__((constructor(102))) void start() { hpvm_dc_watch_arrays(operators, form_count); }

}  // namespace
