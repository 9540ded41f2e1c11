// What a device has no instruction for, or no exact one. The tool calls these in their place.
#ifndef HPVM_DCLIB_DETAIL_LIBRARY_ARITHMETIC_HPP
#define HPVM_DCLIB_DETAIL_LIBRARY_ARITHMETIC_HPP

#ifdef HPVM_DC_BUILDS_KERNELS

// ---- 128-bit integers, which are passed in memory ----

using hpvm_dc_wide = unsigned __int128;

inline bool hpvm_dc_is_negative(hpvm_dc_wide n) { return (n >> 127) != 0; }
inline hpvm_dc_wide hpvm_dc_negated_if(bool condition, hpvm_dc_wide n) {
  return condition ? -n : n;
}

// Leaves the quotient and the remainder in the place of the operands.
extern "C" void hpvm_dc_divide_wide(hpvm_dc_wide* pair, int is_signed) {
  const bool is_negative = is_signed != 0 && hpvm_dc_is_negative(pair[0]);
  const bool turns = is_signed != 0 && hpvm_dc_is_negative(pair[1]);
  const hpvm_dc_wide divisor = hpvm_dc_negated_if(turns, pair[1]);
  hpvm_dc_wide bits = hpvm_dc_negated_if(is_negative, pair[0]);
  hpvm_dc_wide rest = 0;
  for (int step = 0; step < 128; ++step) {
    const bool carries = hpvm_dc_is_negative(rest);
    rest = rest << 1 | bits >> 127;
    bits <<= 1;
    if (carries || rest >= divisor) {
      rest -= divisor;
      bits |= 1;
    }
  }
  pair[0] = hpvm_dc_negated_if(is_negative != turns, bits);
  pair[1] = hpvm_dc_negated_if(is_negative, rest);
}

// The bits that are shifted out leave a trace in the last, so that it is rounded only once.
template <class Real>
Real hpvm_dc_wide_to(const hpvm_dc_wide* at, int is_signed) {
  const bool is_negative = is_signed != 0 && hpvm_dc_is_negative(*at);
  hpvm_dc_wide n = hpvm_dc_negated_if(is_negative, *at);
  Real scale = is_negative ? -1 : 1;
  for (; n >> 64 != 0; scale *= 2) {
    n = n >> 1 | (n & 1);
  }
  return static_cast<Real>(static_cast<unsigned long>(n)) * scale;
}

template <class Real>
void hpvm_dc_wide_from(hpvm_dc_wide* at, Real x) {
  const Real word = 0x1p64;
  const Real size = x < 0 ? -x : x;
  const auto high = static_cast<unsigned long>(size / word);
  const auto low = static_cast<unsigned long>(size - static_cast<Real>(high) * word);
  *at = hpvm_dc_negated_if(x < 0, hpvm_dc_wide{high} << 64 | low);
}

extern "C" {
float hpvm_dc_wide_to_float(const hpvm_dc_wide* at, int is_signed) {
  return hpvm_dc_wide_to<float>(at, is_signed);
}
double hpvm_dc_wide_to_double(const hpvm_dc_wide* at, int is_signed) {
  return hpvm_dc_wide_to<double>(at, is_signed);
}
void hpvm_dc_wide_from_float(hpvm_dc_wide* at, float x) { hpvm_dc_wide_from(at, x); }
void hpvm_dc_wide_from_double(hpvm_dc_wide* at, double x) { hpvm_dc_wide_from(at, x); }
}

#endif
#ifdef HPVM_DC_FOR_OPENCL

// ---- Quotients and roots of floats, for devices that may round them wrongly ----

// A float that is finite and not zero, without its sign: digits * 2^exponent, with 24 digits.
struct hpvm_dc_float {
  unsigned long digits;
  int exponent;

  static unsigned size_of(float x) { return __builtin_bit_cast(unsigned, x) & 0x7FFFFFFFU; }
  static bool is_special(float x) { return size_of(x) == 0 || size_of(x) >= 0x7F800000U; }

  static hpvm_dc_float of(float x) {
    const unsigned field = size_of(x) >> 23;
    const unsigned digits = field == 0 ? size_of(x) : (size_of(x) & 0x7FFFFFU) | 0x800000U;
    const int shift = __builtin_clz(digits) - 8;
    return {digits << shift, static_cast<int>(field == 0 ? 1 : field) - 150 - shift};
  }

  // It has at least 26 digits, and the last is set if any have been lost.
  unsigned rounded() const {
    const int length = 64 - __builtin_clzl(digits);
    const int field = exponent + length + 126;
    const int shift = field > 0 ? length - 24 : length - 23 - field;
    if (field > 254 || shift > length) {
      return field > 254 ? 0x7F800000U : 0;
    }
    const unsigned long kept = (digits + (1UL << (shift - 1)) - 1 + (digits >> shift & 1)) >> shift;
    return static_cast<unsigned>(kept) + (field > 0 ? static_cast<unsigned>(field - 1) << 23 : 0);
  }
};

extern "C" {

// A constant that the loader sets. It is false unless the device's own results are exact.
__attribute__((const)) bool hpvm_dc_rounds_exactly() __asm__("opencl.rounds_exactly");
__attribute__((const)) float hpvm_dc_native_divide(float, float) __asm__("opencl.divide");
__attribute__((const)) float hpvm_dc_native_root(float) __asm__("opencl.sqrt.f32");

__attribute__((noinline)) float hpvm_dc_long_divide(float a, float b) {
  const unsigned sign =
      (__builtin_bit_cast(unsigned, a) ^ __builtin_bit_cast(unsigned, b)) & 0x80000000U;
  if (hpvm_dc_float::is_special(a) || hpvm_dc_float::is_special(b)) {
    // The device may take a tiny number for zero.
    const auto tame = [](float x) {
      return hpvm_dc_float::is_special(x) ? x : __builtin_copysignf(1, x);
    };
    return hpvm_dc_native_divide(tame(a), tame(b));
  }
  const hpvm_dc_float top = hpvm_dc_float::of(a);
  const hpvm_dc_float bottom = hpvm_dc_float::of(b);
  const unsigned long wide = top.digits << 27;
  const hpvm_dc_float quotient = {wide / bottom.digits | (wide % bottom.digits != 0),
                                  top.exponent - bottom.exponent - 27};
  return __builtin_bit_cast(float, sign | quotient.rounded());
}

__attribute__((noinline)) float hpvm_dc_long_root(float x) {
  if (hpvm_dc_float::is_special(x) || __builtin_bit_cast(int, x) < 0) {
    return hpvm_dc_native_root(hpvm_dc_float::is_special(x) ? x : -1);
  }
  const hpvm_dc_float own = hpvm_dc_float::of(x);
  const int shift = 28 + (own.exponent & 1);
  const unsigned long square = own.digits << shift;
  // The estimate is within a few units, so one of Newton's steps leaves it right or one too high.
  auto root = static_cast<unsigned long>(hpvm_dc_native_root(static_cast<float>(square)));
  root = (root + square / root) / 2;
  root -= root * root > square;
  return __builtin_bit_cast(
      float, hpvm_dc_float{root | (root * root != square), (own.exponent - shift) / 2}.rounded());
}

float hpvm_dc_divide(float a, float b) {
  return hpvm_dc_rounds_exactly() ? hpvm_dc_native_divide(a, b) : hpvm_dc_long_divide(a, b);
}

float hpvm_dc_root(float x) {
  return hpvm_dc_rounds_exactly() ? hpvm_dc_native_root(x) : hpvm_dc_long_root(x);
}
}

#endif
#endif
