// What the CUDA cases share.
#ifndef HPVM_TEST_SUPPORT_CUH
#define HPVM_TEST_SUPPORT_CUH

#include "check.hpp"

#define CHECK_CUDA(...) CHECK((__VA_ARGS__) == cudaSuccess)

namespace test {

// A snapshot's bytes, copied with no helper, so that the kernel has to relocate them.
template <class T>
class RawCopy {
 public:
  explicit RawCopy(const hpvm::Snapshot<T>& snapshot) : size_(snapshot.buf->total_size()) {
    CHECK_CUDA(cudaMalloc(&device_, size_));
    CHECK_CUDA(cudaMemcpy(device_, snapshot.buf, size_, cudaMemcpyHostToDevice));
  }
  RawCopy(const RawCopy&) = delete;
  RawCopy& operator=(const RawCopy&) = delete;
  ~RawCopy() { cudaFree(device_); }

  HpvmBuf* buf() const { return static_cast<HpvmBuf*>(device_); }

  void copy_back(hpvm::Snapshot<T>& snapshot) const {
    CHECK_CUDA(cudaMemcpy(snapshot.buf, device_, size_, cudaMemcpyDeviceToHost));
  }

 private:
  void* device_ = nullptr;
  std::size_t size_;
};

}  // namespace test

#endif
