// Types that the checks for stale output must take as they are.
#include <climits>
#include <cstdarg>
#include <cstdint>
#include <string>
#include <vector>

namespace awkward {

struct Left {
  virtual ~Left() = default;
  virtual Left* self() { return this; }
  virtual void operator()(int) & noexcept {}
  virtual void operator()(const std::string&) const {}
  char left = 0;
};

struct Right {
  virtual Right* other() { return this; }
  virtual void print(const char*, va_list) {}
  virtual int (*callback())(int) { return nullptr; }
  virtual void log(const char*, ...) {}
  short right = 0;
};

// Its overrides take places of their own, and so does its implicit destructor.
struct Both : Right, Left {
  Both* self() override { return this; }
  Both* other() final { return this; }
};

template <class Base>
struct Mixin : Right, Base {
  Left* self() { return this; }  // NOLINT(modernize-use-override)
};

struct Shared1 : virtual Left {
  unsigned bits : 3;
};
struct Shared2 : virtual Left {
  Shared2* self() override { return this; }
};
struct Diamond : Shared1, Shared2 {
  char last;
};

#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wunknown-warning-option"
#pragma GCC diagnostic ignored "-Wfinal-dtor-non-final-class"
#pragma GCC diagnostic ignored "-Wunnecessary-virtual-specifier"
class Sealed : Left {
  struct Secret {};
  virtual void take(Secret) {}
  virtual void take(Secret*) {}

 public:
  ~Sealed() final = default;
};

struct Converts {
  virtual explicit operator bool() const { return true; }
};

struct NoAddress {
  void operator&() const = delete;
  char a;
};

enum class Flag : bool { off, on };
enum class Small : std::uint8_t { off, on };
enum Extreme : std::int64_t { lowest = INT64_MIN, highest = INT64_MAX, same = highest };

class Bits {
  const int a : 3;
  Small flag : 1;
  bool b : 1;
  std::uint64_t wide : 64;
  int : 0;
  signed char c : 1;
  std::string text;

 public:
  Bits() : a(0), flag(), b(), wide(), c() {}
  int sum() const { return a + static_cast<int>(flag) + b + static_cast<int>(wide) + c; }
};

struct Characters {
  char16_t unit : 9;
  Flag flag : 1;
  volatile unsigned ready : 1;
};

struct __attribute__((packed)) Packed {
  char a;
  unsigned long b : 60;
  int c[2];
};

struct Nothing {};
struct Overlapping : Nothing {
  [[no_unique_address]] Flag flag;
  [[no_unique_address]] std::allocator<int> allocator;
  long double real;
  int* spare __attribute__((unused));
  int size;
  int* data HPVM_COUNT(size == INT_MAX ? 0 : size);
};

HPVM_ANNOTATE(Overlapping, spare, HPVM_COUNT(size));

// GCC clears the padding of such arrays in a loop.
struct AfterArrays {
  struct {
    int* pointer;
    char tag;
  } padded[9];
  char first;
  double reals[20];
  char second;
  long last;
};

struct All {
  AfterArrays after_arrays;
  Both both;
  Mixin<Left> mixin;
  Diamond diamond;
  Sealed sealed;
  Converts converts;
  NoAddress no_address;
  Extreme extreme;
  std::vector<Bits> bits;
  Characters characters;
  Packed packed;
  Overlapping overlapping;
};

}  // namespace awkward
