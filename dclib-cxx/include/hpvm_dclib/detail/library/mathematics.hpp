// <cmath> and <complex>, from OpenCL's built-in functions, CUDA's libdevice or AMD's OCML.
#ifndef HPVM_DCLIB_DETAIL_LIBRARY_MATHEMATICS_HPP
#define HPVM_DCLIB_DETAIL_LIBRARY_MATHEMATICS_HPP

#include "define.hpp"

#ifdef HPVM_DC_BUILDS_KERNELS

#if defined(HPVM_DC_FOR_CUDA)
#define HPVM_DC_NATIVE(symbol, name, bits) "__nv_" #symbol
#elif defined(HPVM_DC_FOR_AMD)
#define HPVM_DC_NATIVE(symbol, name, bits) "__ocml_" #name "_f" #bits
#else
#define HPVM_DC_NATIVE(symbol, name, bits) "opencl." #name ".f" #bits
#endif

#define HPVM_DC_MATH(Result, symbol, name, bits, parameters, arguments)     \
  __attribute__((const)) Result hpvm_dc_native_##symbol parameters __asm__( \
      HPVM_DC_NATIVE(symbol, name, bits));                                  \
  Result hpvm_dc_##symbol parameters __asm__(#symbol);                      \
  Result hpvm_dc_##symbol parameters { return hpvm_dc_native_##symbol arguments; }
#define HPVM_DC_UNARY(name)                             \
  HPVM_DC_MATH(double, name, name, 64, (double x), (x)) \
  HPVM_DC_MATH(float, name##f, name, 32, (float x), (x))
#define HPVM_DC_BINARY(name)                                         \
  HPVM_DC_MATH(double, name, name, 64, (double x, double y), (x, y)) \
  HPVM_DC_MATH(float, name##f, name, 32, (float x, float y), (x, y))

HPVM_DC_UNARY(sin)
HPVM_DC_UNARY(cos)
HPVM_DC_UNARY(tan)
HPVM_DC_UNARY(asin)
HPVM_DC_UNARY(acos)
HPVM_DC_UNARY(atan)
HPVM_DC_UNARY(sinh)
HPVM_DC_UNARY(cosh)
HPVM_DC_UNARY(tanh)
HPVM_DC_UNARY(asinh)
HPVM_DC_UNARY(acosh)
HPVM_DC_UNARY(atanh)
HPVM_DC_UNARY(exp)
HPVM_DC_UNARY(exp2)
HPVM_DC_UNARY(expm1)
HPVM_DC_UNARY(log)
HPVM_DC_UNARY(log2)
HPVM_DC_UNARY(log10)
HPVM_DC_UNARY(log1p)
HPVM_DC_UNARY(logb)
HPVM_DC_UNARY(cbrt)
HPVM_DC_UNARY(erf)
HPVM_DC_UNARY(erfc)
HPVM_DC_UNARY(tgamma)
HPVM_DC_UNARY(lgamma)
HPVM_DC_BINARY(pow)
HPVM_DC_BINARY(atan2)
HPVM_DC_BINARY(hypot)
HPVM_DC_BINARY(fmod)
HPVM_DC_BINARY(fdim)
HPVM_DC_BINARY(remainder)
HPVM_DC_BINARY(nextafter)
HPVM_DC_MATH(double, ldexp, ldexp, 64, (double x, int n), (x, n))
HPVM_DC_MATH(float, ldexpf, ldexp, 32, (float x, int n), (x, n))

// These are instructions. libdevice's root would be approximate.
HPVM_DC_DEFINE(double, fma, double x, double y, double z) { return __builtin_fma(x, y, z); }
HPVM_DC_DEFINE(float, fmaf, float x, float y, float z) { return __builtin_fmaf(x, y, z); }
HPVM_DC_DEFINE(double, sqrt, double x) { return __builtin_sqrt(x); }
HPVM_DC_DEFINE(float, sqrtf, float x) { return __builtin_sqrtf(x); }

HPVM_DC_DEFINE(long, lround, double x) { return static_cast<long>(__builtin_round(x)); }
HPVM_DC_DEFINE(long, lroundf, float x) { return static_cast<long>(__builtin_roundf(x)); }
HPVM_DC_DEFINE(long, llround, double x) { return hpvm_dc_lround(x); }
HPVM_DC_DEFINE(long, llroundf, float x) { return hpvm_dc_lroundf(x); }
HPVM_DC_DEFINE(long, lrint, double x) { return static_cast<long>(__builtin_rint(x)); }
HPVM_DC_DEFINE(long, lrintf, float x) { return static_cast<long>(__builtin_rintf(x)); }
HPVM_DC_DEFINE(int, abs, int x) { return x < 0 ? -x : x; }
HPVM_DC_DEFINE(long, labs, long x) { return x < 0 ? -x : x; }
HPVM_DC_DEFINE(long, llabs, long x) { return hpvm_dc_labs(x); }

// A device's long double is a double. libstdc++'s random numbers take its logarithm.
HPVM_DC_DEFINE(double, logl, double x) { return hpvm_dc_log(x); }

#define HPVM_DC_PARTS(Real, f)                                                            \
  HPVM_DC_DEFINE(Real, scalbn##f, Real x, int n) { return hpvm_dc_ldexp##f(x, n); }       \
  HPVM_DC_DEFINE(Real, frexp##f, Real x, int* n) {                                        \
    *n = x == 0 || !__builtin_isfinite(x) ? 0 : static_cast<int>(hpvm_dc_logb##f(x)) + 1; \
    return hpvm_dc_ldexp##f(x, -*n);                                                      \
  }                                                                                       \
  HPVM_DC_DEFINE(Real, modf##f, Real x, Real* whole) {                                    \
    *whole = __builtin_trunc##f(x);                                                       \
    return __builtin_copysign##f(__builtin_isinf(x) ? 0 : x - *whole, x);                 \
  }
HPVM_DC_PARTS(float, f)
HPVM_DC_PARTS(double, )

#define HPVM_DC_COMPLEX(Real, f, multiply, divide)                              \
  HPVM_DC_DEFINE(_Complex Real, multiply, Real a, Real b, Real c, Real d) {     \
    return __builtin_complex(a * c - b * d, a * d + b * c);                     \
  }                                                                             \
  HPVM_DC_DEFINE(_Complex Real, divide, Real a, Real b, Real c, Real d) {       \
    if (c == 0 && d == 0) {                                                     \
      return __builtin_complex(a / c, b / c);                                   \
    }                                                                           \
    /* Dividing by the larger part keeps the squares in range. */               \
    if (__builtin_fabs##f(c) < __builtin_fabs##f(d)) {                          \
      const Real ratio = c / d, norm = c * ratio + d;                           \
      return __builtin_complex((a * ratio + b) / norm, (b * ratio - a) / norm); \
    }                                                                           \
    const Real ratio = d / c, norm = d * ratio + c;                             \
    return __builtin_complex((b * ratio + a) / norm, (b - a * ratio) / norm);   \
  }
HPVM_DC_COMPLEX(float, f, __mulsc3, __divsc3)
HPVM_DC_COMPLEX(double, , __muldc3, __divdc3)

#endif
#endif
