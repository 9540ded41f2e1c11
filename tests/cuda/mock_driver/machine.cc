#include "machine.hpp"

#include <dlfcn.h>
#include <sys/mman.h>

#include <atomic>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace mock {
namespace {

// An allocation starts this far into its pages, so it is no better aligned than CUDA promises.
constexpr std::size_t lead = 256;
constexpr unsigned processors = 4;

std::atomic<CUresult> sticky = CUDA_SUCCESS;

struct Memory {
  std::mutex lock;
  std::map<char*, std::size_t, std::less<>> sizes;

  void allow(int protection) const {
    for (const auto& [start, size] : sizes) {
      mprotect(start - lead, lead + size, protection);
    }
  }

  ~Memory() {
    if (!sizes.empty()) {
      std::fprintf(stderr, "%zu allocations on the device were never freed\n", sizes.size());
      std::_Exit(1);
    }
  }
} memory;

struct Thread {
  dim3 tid, ntid, ctaid, nctaid;
  std::jmp_buf end;
};
thread_local Thread self;

dim3 place(std::size_t index, dim3 size) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

std::size_t volume(dim3 size) { return std::size_t{size.x} * size.y * size.z; }

void run_thread(Kernel kernel, void** arguments) {
  if (setjmp(self.end) == 0) {
    kernel(arguments);
  }
}

}  // namespace

CUcontext primary_context() { return reinterpret_cast<CUcontext>(&memory); }

CUcontext& current_context() {
  thread_local CUcontext context = nullptr;
  return context;
}

CUresult status() {
  return current_context() == primary_context() ? sticky.load() : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult allocate(void** address, std::size_t size) {
  if (status() != CUDA_SUCCESS || size == 0) {
    return size == 0 ? CUDA_ERROR_INVALID_VALUE : status();
  }
  void* pages = mmap(nullptr, lead + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  const std::scoped_lock held(memory.lock);
  *address = memory.sizes.emplace(static_cast<char*>(pages) + lead, size).first->first;
  return CUDA_SUCCESS;
}

CUresult release(void* address) {
  const std::scoped_lock held(memory.lock);
  const auto found = memory.sizes.find(address);
  if (found == memory.sizes.end() || current_context() == nullptr) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  munmap(found->first - lead, lead + found->second);
  memory.sizes.erase(found);
  return status();
}

CUresult access(const void* address, std::size_t size, const std::function<void()>& work) {
  if (status() != CUDA_SUCCESS) {
    return status();
  }
  const std::scoped_lock held(memory.lock);
  const auto owner = std::make_reverse_iterator(memory.sizes.upper_bound(address));
  if (owner == memory.sizes.rend() ||
      static_cast<const char*>(address) + size > owner->first + owner->second) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  memory.allow(PROT_READ | PROT_WRITE);
  work();
  memory.allow(PROT_NONE);
  return CUDA_SUCCESS;
}

Kernel find_kernel(const char* name) {
  static void* const library = dlopen(std::getenv("HPVM_TEST_KERNELS"), RTLD_NOW);
  if (library == nullptr) {
    std::fprintf(stderr, "%s\n", dlerror());
    std::abort();
  }
  return reinterpret_cast<Kernel>(dlsym(library, (std::string(name) + ".launch").c_str()));
}

CUresult launch(Kernel kernel, dim3 grid, dim3 block, void** arguments) {
  if (status() != CUDA_SUCCESS) {
    return status();
  }
  if (kernel == nullptr || volume(grid) * volume(block) == 0 || volume(block) > 1024 ||
      block.z > 64) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const std::scoped_lock held(memory.lock);
  memory.allow(PROT_READ | PROT_WRITE);
  std::atomic<std::size_t> taken = 0;
  std::vector<std::thread> workers;
  workers.reserve(processors);
  while (workers.size() < processors) {
    workers.emplace_back([&] {
      self.nctaid = grid;
      self.ntid = block;
      for (std::size_t index = taken++; index < volume(grid); index = taken++) {
        self.ctaid = place(index, grid);
        for (std::size_t thread = 0; thread < volume(block) && sticky == CUDA_SUCCESS; ++thread) {
          self.tid = place(thread, block);
          run_thread(kernel, arguments);
        }
      }
    });
  }
  for (std::thread& worker : workers) {
    worker.join();
  }
  memory.allow(PROT_NONE);
  return CUDA_SUCCESS;
}

// What the retargeted code calls in place of the GPU's instructions.
extern "C" {

#define REGISTER(name)                                             \
  unsigned mock_read_ptx_sreg_##name##_x() { return self.name.x; } \
  unsigned mock_read_ptx_sreg_##name##_y() { return self.name.y; } \
  unsigned mock_read_ptx_sreg_##name##_z() { return self.name.z; }
REGISTER(tid)
REGISTER(ntid)
REGISTER(ctaid)
REGISTER(nctaid)

// Yielding lets other blocks in at the very places where a race would be.
void mock_membar_gl() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  thread_local unsigned fences = 0;
  if (++fences % 7 == 0) {
    std::this_thread::yield();
  }
}
float mock_sqrt_rn_f(float x) { return __builtin_sqrtf(x); }
void mock_exit() { std::longjmp(self.end, 1); }
void mock_trap() {
  sticky = CUDA_ERROR_LAUNCH_FAILED;
  mock_exit();
}
// The only format in use has one string.
int mock_vprintf(const char* format, const char** arguments) {
  return std::printf(format, *arguments);
}
}

}  // namespace mock
