// A mock of one GPU, which runs kernels that have been retargeted to the CPU. Its memory has
// addresses of its own, which fault unless a copy or a kernel is under way.
#ifndef HPVM_TEST_MACHINE_HPP
#define HPVM_TEST_MACHINE_HPP

#include <cuda.h>

#include <cstddef>
#include <functional>

namespace mock {

struct Size {
  unsigned x, y, z;
};

using Kernel = void (*)(void** arguments);

CUcontext primary_context();
// Null if the thread has none.
CUcontext& current_context();

CUresult allocate(void** address, std::size_t size);
CUresult release(void* address);
// Runs `work` if these bytes lie in one allocation.
CUresult access(const void* address, std::size_t size, const std::function<void()>& work);

// From the library that HPVM_TEST_KERNELS names.
Kernel find_kernel(const char* name);
// Several blocks run at once, and a block's threads take turns at its barriers.
CUresult launch(Kernel kernel, Size grid, Size block, void** arguments);
// A trap shows here, and in every later call.
CUresult status();

}  // namespace mock

#endif
