// What every benchmark needs: the best of several times, and a check of each result.
#ifndef BENCH_TIMING_HPP
#define BENCH_TIMING_HPP

#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>
#include <string>
#include <type_traits>

namespace bench {

template <class Work>
double milliseconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

class Best {
 public:
  template <class Work>
  void time(Work work) {
    add(milliseconds_of(work));
  }
  void add(double milliseconds) { milliseconds_ = std::min(milliseconds_, milliseconds); }
  double milliseconds() const { return milliseconds_; }

 private:
  double milliseconds_ = std::numeric_limits<double>::infinity();
};

inline void require(bool holds, const char* workload, const char* what) {
  if (!holds) {
    std::fprintf(stderr, "%s: %s\n", workload, what);
    std::exit(1);
  }
}

// Makes malloc keep what is freed, so that nothing pays for page faults after its first round.
inline void keep_freed_memory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

// libdclib asks for huge pages, and malloc does only if it is told to. So unless it is, nobody gets
// any.
inline void level_huge_pages() {
  const char* tunables = std::getenv("GLIBC_TUNABLES");
  if (tunables == nullptr || std::strstr(tunables, "glibc.malloc.hugetlb=1") == nullptr) {
    require(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0, "prctl", "cannot turn huge pages off");
  }
}

// Gives what `work` returns in a child process, so that it leaves nothing in this one's heap.
template <class Work>
auto in_child(Work work) {
  decltype(work()) result;
  static_assert(std::is_trivially_copyable_v<decltype(result)>);
  void* shared =
      mmap(nullptr, sizeof result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require(shared != MAP_FAILED, "mmap", "no memory");
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    result = work();
    std::memcpy(shared, &result, sizeof result);
    _exit(0);
  }
  int status = 0;
  require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a child process",
          "it has failed");
  std::memcpy(&result, shared, sizeof result);
  munmap(shared, sizeof result);
  return result;
}

// glibc merges freed blocks at the next large request, which would bill one contender for
// another's.
inline void settle() {
  void* volatile block = std::malloc(1 << 20);
  std::free(block);
}

// In bytes. `field` is "VmRSS:" for now, or "VmHWM:" for the peak.
inline double resident(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

inline void reset_peak() { std::ofstream("/proc/self/clear_refs") << "5"; }

}  // namespace bench

#endif
