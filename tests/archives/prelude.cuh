// What the sources here need of CUDA's headers. With it, clang builds one in a tenth of the time.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __constant__ __attribute__((constant))

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned width = 1) : x(width), y(1), z(1) {}
};

extern "C" {
unsigned __cudaPushCallConfiguration(dim3, dim3, unsigned long = 0, void* = nullptr);
int cudaLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
int cudaMemcpyToSymbol(const void*, const void*, unsigned long, unsigned long, int);
}

template <class T>
int cudaMemcpyToSymbol(const T& symbol, const void* from, unsigned long size) {
  return cudaMemcpyToSymbol(&symbol, from, size, 0, 1);
}
// NOLINTEND(bugprone-reserved-identifier)
