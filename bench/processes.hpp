// Other programs that a benchmark runs beside itself.
#ifndef BENCH_PROCESSES_HPP
#define BENCH_PROCESSES_HPP

#include <fcntl.h>
#include <sys/resource.h>

#include <csignal>
#include <hpvm_dclib.hpp>
#include <vector>

#include "timing.hpp"

namespace bench {

template <class T>
T ok(hpvm::Result<T> result) {
  require(static_cast<bool>(result), "topics", result.error().message());
  if constexpr (!std::is_void_v<T>) {
    return *std::move(result);
  }
}

// A child that runs `work`, and ends with this process.
template <class Work>
pid_t start(Work work) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    work();
    _exit(0);
  }
  return child;
}

inline void become(const std::vector<std::string>& command) {
  std::vector<const char*> words(command.size() + 1);
  std::transform(command.begin(), command.end(), words.begin(),
                 [](const std::string& word) { return word.c_str(); });
  execv(words[0], const_cast<char* const*>(words.data()));
  require(false, words[0], "cannot be run");
}

// Gives the seconds of processor time that it has used.
inline double stop(pid_t child, int signal = SIGTERM) {
  rusage usage{};
  require(kill(child, signal) == 0 && wait4(child, nullptr, 0, &usage) == child, "a child process",
          "it is gone");
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         (static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
}

// Has the topics of this process and its later children lie in a folder of their own.
class Host {
 public:
  Host() { require(mkdtemp(folder_.data()) != nullptr, "/dev/shm", "cannot make a folder"); }
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host() { rmdir(folder_.c_str()); }
  void enter() const { setenv("HPVM_TOPIC_DIR", folder_.c_str(), 1); }

 private:
  std::string folder_ = "/dev/shm/hpvm-bench-XXXXXX";
};

}  // namespace bench

#endif
