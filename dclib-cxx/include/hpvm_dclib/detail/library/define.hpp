// The files of this folder are the library that `hetero-dc kernel` links into kernels. It compiles
// them by themselves, with HPVM_DC_FOR_OPENCL, HPVM_DC_FOR_CUDA or HPVM_DC_FOR_AMD defined.
// Whatever they declare and do not define counts as a function that the device or the tool
// supplies.
#ifndef HPVM_DCLIB_DETAIL_LIBRARY_DEFINE_HPP
#define HPVM_DCLIB_DETAIL_LIBRARY_DEFINE_HPP

// A function takes its symbol from a label, so that the compiler sees no built-in one in it.
#define HPVM_DC_DEFINE(Result, symbol, ...)              \
  Result hpvm_dc_##symbol(__VA_ARGS__) __asm__(#symbol); \
  Result hpvm_dc_##symbol(__VA_ARGS__)

#endif
