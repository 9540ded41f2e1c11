// Prints the size of a snapshot of arrays from new[] that lie in soiled memory. Given a library, it
// loads that first. Given a further argument, it snapshots a part of the snapshot instead.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <hpvm_dclib.hpp>
#include <memory>
#include <new>
#include <thread>
#include <vector>

struct alignas(64) Wide {
  int number;
};

struct Root {
  std::vector<std::unique_ptr<int*[]>> pointers;
  std::vector<std::unique_ptr<char[]>> letters;
  std::unique_ptr<Wide[]> wide;
  std::unique_ptr<double[]> spared;
  int number = 7;
};

static void soil(std::size_t size) {
  char* volatile block = new char[size];
  std::memset(block, 0x41, size);
  delete[] block;
}

int main(int count, char** arguments) {
  if (count > 1 && dlopen(arguments[1], RTLD_NOW) == nullptr) {
    return 2;
  }
  Root root;
  std::thread([&] {
    for (const std::size_t size : {1, 2, 3, 5, 6, 17, 33, 300}) {
      for (std::size_t more = 0; more < 4; ++more) {
        soil((size + more) * sizeof(int*));
      }
      root.pointers.push_back(std::make_unique<int*[]>(size));
      root.pointers.back()[size - 1] = &root.number;
      root.letters.push_back(std::make_unique<char[]>(size));
    }
  }).join();
  root.wide = std::make_unique<Wide[]>(3);
  root.spared.reset(new (std::nothrow) double[5]());
  const auto snapshot = hpvm_do_snapshot(&root);
  const auto view = snapshot.view();
  if (count > 2) {
    // In the program's own memory, nothing before an array in a snapshot is an allocator's.
    const std::size_t size = snapshot.buf->total_size();
    void* own = std::memcpy(std::aligned_alloc(64, (size + 63) / 64 * 64), snapshot.buf, size);
    const Root* moved = use_on_device<Root>(static_cast<HpvmBuf*>(own));
    return hpvm_do_snapshot(&moved->letters).buf->untracked_pointers() == 8 ? 0 : 1;
  }
  std::printf("%zu\n", static_cast<std::size_t>(snapshot.buf->total_size()));
  return *view->pointers[7][299] == 7 && snapshot.buf->untracked_pointers() == 0 ? 0 : 1;
}
