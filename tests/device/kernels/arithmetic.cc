// arithmetic BUNDLE DEVICE: numbers of every width, and what the optimizer makes of plain code.
#include "check.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <random>
#include <vector>

using Word = std::uint64_t;

template <class T>
Word overflows(Word left, Word right) {
  const auto a = static_cast<T>(left);
  const auto b = static_cast<T>(right);
  T sum = 0;
  T difference = 0;
  T product = 0;
  return (__builtin_add_overflow(a, b, &sum) ? 1 : Word(sum) * 3) +
         (__builtin_sub_overflow(a, b, &difference) ? 2 : Word(difference) * 5) +
         (__builtin_mul_overflow(a, b, &product) ? 4 : Word(product) * 7);
}

template <class T>
Word saturated(Word left, Word right) {
  const long a = static_cast<T>(left);
  const long b = static_cast<T>(right);
  const long least = std::numeric_limits<T>::min();
  const long most = std::numeric_limits<T>::max();
  return Word(T(std::clamp(a + b, least, most))) * 3 + Word(T(std::clamp(a - b, least, most)));
}

Word chosen(Word a, Word b) {
  switch (a & 3) {
    case 0:
      return b * 3;
    case 1:
      return b + 7;
    case 2:
      return b / 5;
    default:
      return 9;
  }
}

// Its locals are more than a driver's largest group has room for.
Word sorted(Word seed) {
  std::minstd_rand random(static_cast<unsigned>(seed));
  std::pair<float, int> items[400];
  for (int i = 0; i < 400; ++i) {
    items[i] = {std::uniform_real_distribution<float>(0, 50)(random), i};
  }
  std::sort(items, items + 400, [](auto& a, auto& b) { return int(a.first) < int(b.first); });
  Word all = 0;
  for (const auto& item : items) {
    all = all * 31 + static_cast<Word>(item.second);
  }
  return all;
}

__extension__ using Wide = unsigned __int128;
__extension__ using SignedWide = __int128;

Word wide(Word a, Word b) {
  const Wide x = Wide{a} * b + (Wide{b} << 64);
  const Wide y = (Wide{a} << b % 128) - b;
  const auto negative = static_cast<SignedWide>(x);
  const Wide all[] = {x * y,
                      x >> a % 128,
                      static_cast<Wide>(negative >> b % 128),
                      x / (y | 1),
                      x % (y | 1),
                      static_cast<Wide>(negative / static_cast<SignedWide>(y << 1 | 2)),
                      x < y ? x : y,
                      static_cast<Wide>(std::max(negative, static_cast<SignedWide>(y))),
                      static_cast<Wide>(static_cast<double>(x) / 4),
                      static_cast<Wide>(static_cast<SignedWide>(static_cast<float>(negative) / 4))};
  Word sum = 0;
  for (const Wide own : all) {
    sum = sum * 31 + static_cast<Word>(own) * 7 + static_cast<Word>(own >> 64);
  }
  return sum;
}

struct __attribute__((packed)) Fields {
  Word low : 23;
  long middle : 47;
  Word high : 33;
};

struct Colour {
  unsigned char red, green, blue;
};

// The host passes these in registers, as integers of odd widths and as vectors.
__attribute__((noinline)) Colour turned(Colour own) { return {own.green, own.blue, own.red}; }
__attribute__((noinline)) std::pair<float, float> turned(std::pair<float, float> own) {
  return {own.second + 1, own.first + 1};
}
__attribute__((noinline)) void step(Fields& own) {
  own.middle -= static_cast<long>(own.high);
  own.high += own.low;
}

Word bits(Word a, Word b) {
  const auto narrow = static_cast<unsigned>(a);
  Fields fields = {a & 0x7FFFFF, static_cast<long>(b) >> 18, a >> 31};
  step(fields);
  const Colour colour =
      turned(Colour{static_cast<unsigned char>(a), static_cast<unsigned char>(b), 3});
  const Word all[] = {__builtin_bswap64(a),
                      __builtin_bswap32(narrow),
                      a << b % 64 | a >> (64 - b % 64) % 64,
                      narrow >> b % 32 | narrow << (32 - b % 32) % 32,
                      Word(__builtin_popcountl(a)),
                      Word(__builtin_clz(narrow | 1)),
                      Word(__builtin_ctzl(a | Word{1} << 63)),
                      Word((a > b) - (a < b)),
                      Word(std::abs(static_cast<short>(a))),
                      Word(fields.middle),
                      fields.high,
                      Word{colour.red} + colour.blue * Word{256},
                      Word(turned(std::pair{float(a % 9), float(b % 7)}).first)};
  Word sum = 0;
  for (const Word own : all) {
    sum = sum * 31 + own;
  }
  return sum;
}

// Of any sign and class, and with no quotient too small to be normal, which a device may take for
// zero.
float real(Word bits) {
  const auto mixed = static_cast<unsigned>(bits * 0x9E3779B97F4A7C15 >> 32);
  const unsigned special[] = {0, 0x7F800000, 0x3F800000, 0x3FFFFFFF};
  const unsigned own = bits % 7 == 0 ? special[bits % 4] : (mixed & 0x9FFFFFFF) + 0x30000000;
  float x = 0;
  std::memcpy(&x, &own, sizeof x);
  return x;
}

Word exact(float x) {
  unsigned own = 0;
  std::memcpy(&own, &x, sizeof x);
  return std::isnan(x) ? 1 : own + Word(std::isinf(x)) + Word(std::isnormal(x));
}

constexpr std::size_t results = 10;

HPVM_KERNEL void compute(const Word* in, Word* all) {
  const Word a = in[hpvm::global_id(0)];
  const Word b = in[hpvm::global_id(1)];
  Word* out = all + results * (hpvm::global_id(1) * hpvm::global_size(0) + hpvm::global_id(0));
  __builtin_prefetch(out);
  out[0] = overflows<long>(a, b) ^ overflows<Word>(a, b) ^ overflows<int>(a, b) ^
           overflows<unsigned char>(a, b);
  out[1] = saturated<int>(a, b) ^ saturated<unsigned>(a, b) ^ saturated<short>(a, b) ^
           (a + b < a ? ~Word{0} : a + b);
  out[2] = chosen(a, b);
  Word sum = 0;
  for (Word i = 0; i < a % 100; ++i) {
    sum += i;
  }
  out[3] = sum;
  out[4] = static_cast<Word>(static_cast<long>(static_cast<float>(a < b ? -1 : 0) * 2.5F));
  out[5] = sorted(a ^ b);
  out[6] = wide(a, b);
  out[7] = bits(a, b);
  out[8] = exact(real(a + b) / real(b));
  out[9] = exact(std::sqrt(real(a * 3 + b)));
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  std::vector<Word> in;
  for (const int bits : {0, 7, 8, 15, 31, 32, 62, 63}) {
    const Word edge = Word{1} << bits;
    in.insert(in.end(),
              {edge - 1, edge, edge + 1, edge * 3, -edge, -edge - 1, 1 - edge, edge * 0x9E3779B9});
  }
  const hpvm::LaunchSize size = {in.size(), in.size()};
  std::vector<Word> on_host(results * size.x * size.y);
  std::vector<Word> on_device(on_host.size());
  hpvm::run_on_host(size, compute, in.data(), on_host.data());
  const hpvm::DeviceProgram program =
      test::ok(test::ok(hpvm::Device::open(argv[2])).load_file(argv[1]));
  test::ok(program.launch("compute", size, hpvm::host_array(in.data(), in.size()),
                          hpvm::host_array(on_device.data(), on_device.size())));
  for (std::size_t i = 0; i < on_host.size(); ++i) {
    if (on_device[i] != on_host[i]) {
      std::fprintf(stderr, "result %zu of thread %zu differs\n", i % results, i / results);
      return 1;
    }
  }
  CHECK(on_host[results * size.x + 4] == static_cast<Word>(-2));
}
