#include "machine.hpp"

#include <dlfcn.h>
#include <hsa/hsa.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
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

// One that has a stack of its own, on which it waits at a barrier.
struct Fiber {
  static constexpr std::size_t room = 256 << 10;
  std::unique_ptr<char[]> stack{new char[room]};
  ucontext_t state;
  Size tid;
  bool has_ended;
};

// It runs one block at a time, so a thread-local variable serves as that block's shared memory.
struct Processor {
  Size tid, ntid, ctaid, nctaid;
  Kernel kernel;
  void** arguments;
  ucontext_t scheduler;
  Fiber* running;
};
thread_local Processor self;

Size place(std::size_t index, Size size) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

std::size_t volume(Size size) { return std::size_t{size.x} * size.y * size.z; }

void suspend() { swapcontext(&self.running->state, &self.scheduler); }

void end_thread() {
  self.running->has_ended = true;
  suspend();
}

void run_thread() {
  self.kernel(self.arguments);
  end_thread();
}

// Gives whether it waits at a barrier.
bool resume(Fiber& fiber) {
  self.running = &fiber;
  self.tid = fiber.tid;
  swapcontext(&self.scheduler, &fiber.state);
  return !fiber.has_ended;
}

// The last thread starts first, since a kernel must not rely on their order.
void run_block(std::vector<Fiber>& fibers) {
  std::size_t waiting = 0;
  for (std::size_t thread = volume(self.ntid); thread-- > 0 && sticky == CUDA_SUCCESS;) {
    Fiber& fiber = fibers[waiting];
    getcontext(&fiber.state);
    fiber.state.uc_stack = {fiber.stack.get(), 0, Fiber::room};
    makecontext(&fiber.state, run_thread, 0);
    fiber.tid = place(thread, self.ntid);
    fiber.has_ended = false;
    waiting += resume(fiber) ? 1 : 0;
  }
  while (waiting > 0 && sticky == CUDA_SUCCESS) {
    std::size_t again = 0;
    for (std::size_t index = 0; index < waiting; ++index) {
      again += resume(fibers[index]) ? 1 : 0;
    }
    if (waiting != volume(self.ntid) || (again != 0 && again != waiting)) {
      std::fputs("only some threads of a block have reached a barrier\n", stderr);
      std::abort();
    }
    waiting = again;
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

CUresult launch(Kernel kernel, Size grid, Size block, void** arguments) {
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
      self.kernel = kernel;
      self.arguments = arguments;
      std::vector<Fiber> fibers(volume(block));
      for (std::size_t index = taken++; index < volume(grid); index = taken++) {
        self.ctaid = place(index, grid);
        run_block(fibers);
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

#define REGISTER(function, name)                         \
  unsigned mock_##function##_x() { return self.name.x; } \
  unsigned mock_##function##_y() { return self.name.y; } \
  unsigned mock_##function##_z() { return self.name.z; }
REGISTER(read_ptx_sreg_tid, tid)
REGISTER(read_ptx_sreg_ntid, ntid)
REGISTER(read_ptx_sreg_ctaid, ctaid)
REGISTER(read_ptx_sreg_nctaid, nctaid)
REGISTER(workitem_id, tid)
REGISTER(workgroup_id, ctaid)

const void* mock_dispatch_ptr() {
  thread_local hsa_kernel_dispatch_packet_t packet;
  packet.workgroup_size_x = static_cast<std::uint16_t>(self.ntid.x);
  packet.workgroup_size_y = static_cast<std::uint16_t>(self.ntid.y);
  packet.workgroup_size_z = static_cast<std::uint16_t>(self.ntid.z);
  packet.grid_size_x = self.ntid.x * self.nctaid.x;
  packet.grid_size_y = self.ntid.y * self.nctaid.y;
  packet.grid_size_z = self.ntid.z * self.nctaid.z;
  return &packet;
}

void mock_barrier_cta_sync_aligned_all(int /*barrier*/) { suspend(); }
void mock_barrier0() { suspend(); }
void mock_s_barrier() { suspend(); }

// Yielding lets other blocks in at the very places where a race would be.
void mock_membar_gl() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  thread_local unsigned fences = 0;
  if (++fences % 7 == 0) {
    std::this_thread::yield();
  }
}
float mock_sqrt_rn_f(float x) { return __builtin_sqrtf(x); }
void mock_exit() { end_thread(); }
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
