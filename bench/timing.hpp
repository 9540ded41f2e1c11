// What every benchmark needs: the best of several times, and a check of each result.
#ifndef BENCH_TIMING_HPP
#define BENCH_TIMING_HPP

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <limits>

namespace bench {

class Best {
 public:
  template <class Work>
  void time(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    milliseconds_ = std::min(milliseconds_, took.count());
  }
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

}  // namespace bench

#endif
