// Freed memory is reused or goes back to the system, whichever thread frees it.
// no sanitizer
#include <thread>
#include <vector>

#include "check.hpp"

static long resident_megabytes() {
  char text[128] = {};
  FILE* statm = std::fopen("/proc/self/statm", "r");
  CHECK(statm != nullptr && std::fgets(text, sizeof text, statm) != nullptr);
  std::fclose(statm);
  return std::strtol(std::strchr(text, ' '), nullptr, 10) * sysconf(_SC_PAGESIZE) >> 20;
}

int main() {
  std::vector<void*> blocks(2000000);
  const long before = resident_megabytes();
  for (const std::size_t size : {100UL, 5000UL, 1UL << 20, 200UL << 20}) {
    blocks.resize(std::min<std::size_t>(2000000, (200UL << 20) / size));
    for (void*& block : blocks) {
      block = std::memset(hpvm_malloc(size), 1, size);
    }
    CHECK(resident_megabytes() > before + 150 && resident_megabytes() < before + 260);
    std::thread([&] {
      for (void* block : blocks) {
        hpvm_free(block);
      }
    }).join();
    CHECK(resident_megabytes() < before + 24);
  }

  // A thread that ends gives back the slots that it kept.
  for (int i = 0; i < 3000; ++i) {
    std::thread([] { hpvm_free(std::memset(hpvm_malloc(20000), 1, 20000)); }).join();
  }
  CHECK(resident_megabytes() < before + 24);
}
