// What the corpus's programs share: checks, and a way to hand a snapshot to a new process.
#ifndef HPVM_TEST_CHECK_HPP
#define HPVM_TEST_CHECK_HPP

#include <hpvm_dclib.hpp>

#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(_LIBCPP_VERSION) && _LIBCPP_VERSION >= 210000
#include <string_view>
// Debian 12 pairs these headers with an older shared library, which lacks this function.
__attribute__((weak)) std::size_t std::__hash_memory(__attribute__((noescape)) const void* bytes,
                                                     std::size_t size) noexcept {
  return std::__murmur2_or_cityhash<std::size_t>()(bytes, size);
}
#endif

#define CHECK(...) test::check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

namespace test {

inline void check(bool holds, const char* text, const char* file, int line) {
  if (!holds) {
    std::fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
    std::_Exit(1);
  }
}

inline bool contains(const char* text, const char* part) {
  if (std::strstr(text, part) == nullptr) {
    std::fprintf(stderr, "no \"%s\" in: %s\n", part, text);
    return false;
  }
  return true;
}

inline bool is_aligned(const void* address, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(address) % alignment == 0;
}

inline bool same_bytes(const HpvmBuf* left, const HpvmBuf* right) {
  return left->total_size() == right->total_size() &&
         std::memcmp(static_cast<const void*>(left), static_cast<const void*>(right),
                     left->total_size()) == 0;
}

// A program runs again from the top for each snapshot that it sends, and skips to that step.
inline const char* const receiving = std::getenv("HPVM_TEST_STEP");
inline int steps = 0;

// Fills the memory that is allocated next with `byte`, so that leaked padding shows.
__attribute__((noinline)) inline void dirty(unsigned char byte) {
  mallopt(M_PERTURB, byte);
  void* blocks[512];
  for (std::size_t i = 0; i < 512; ++i) {
    blocks[i] = std::memset(hpvm_malloc(8 * (1 + i / 16)), byte, 8 * (1 + i / 16));
  }
  for (std::size_t i = 0; i < 512; ++i) {
    hpvm_free(blocks[i * byte % 512]);
  }
  volatile unsigned char stack[1 << 14];
  for (volatile unsigned char& cell : stack) {
    cell = byte;
  }
}

inline void send(const HpvmBuf* buf, int step) {
  const int file = memfd_create("snapshot", 0);
  CHECK(write(file, buf, buf->total_size()) == static_cast<ssize_t>(buf->total_size()));
  char self[4096];
  const ssize_t length = readlink("/proc/self/exe", self, sizeof self - 1);
  CHECK(length > 0);
  self[length] = '\0';
  char setting[64];
  std::snprintf(setting, sizeof setting, "HPVM_TEST_STEP=%d", step);
  const pid_t child = fork();
  if (child == 0) {
    // Cases need not free what they build.
    char no_leak_check[] = "ASAN_OPTIONS=detect_leaks=0";
    char* const environment[] = {setting, no_leak_check, nullptr};
    dup2(file, STDIN_FILENO);
    execle(self, self, static_cast<char*>(nullptr), environment);
    std::_Exit(127);
  }
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  close(file);
}

inline void require_ok(const hpvm::Error& error) {
  check(error.code() == hpvm::ErrorCode::ok, error.message(), __FILE__, __LINE__);
}

// The value of a result that must be a success.
template <class T>
T ok(hpvm::Result<T> result) {
  require_ok(result.error());
  if constexpr (!std::is_void_v<T>) {
    return *std::move(result);
  }
}

// Whether the result is this error, with this in its message.
template <class T>
bool fails(const hpvm::Result<T>& result, hpvm::ErrorCode code, const char* text) {
  return contains(result.error().message(), text) && !result && result.error().code() == code;
}

// How strictly a case's snapshot can be validated.
inline hpvm::ReadOptions reading;

// The new process uses the snapshot, moves it while it is in use, validates it and verifies it.
// Then it verifies the graph that restore makes of it.
template <class T, class Verify>
[[noreturn]] void receive(Verify verify) {
  const auto size = static_cast<std::size_t>(lseek(STDIN_FILENO, 0, SEEK_END));
  auto* first = static_cast<HpvmBuf*>(hpvm_aligned_alloc(4096, size));
  auto* second = static_cast<HpvmBuf*>(hpvm_aligned_alloc(4096, size));
  CHECK(pread(STDIN_FILENO, first, size, 0) == static_cast<ssize_t>(size));
  use_on_device<T>(first);
  std::memcpy(static_cast<void*>(second), first, size);
  std::memset(static_cast<void*>(first), 0xDD, size);
  if (second->untracked_pointers() > 0) {
    CHECK(fails(hpvm::open<T>(second, size), hpvm::ErrorCode::untracked_pointer, "untracked"));
    verify(*use_on_device<T>(second));
    done_use_on_device(second);
    std::exit(0);
  }
  T* restored = nullptr;
  {
    const hpvm::View<T> view = ok(hpvm::open<T>(second, size, reading));
    restored = ok(hpvm::restore(view));
    verify(*view);
  }
  std::memset(static_cast<void*>(second), 0xDD, size);
  verify(*restored);
  std::exit(0);
}

enum class Bytes { repeatable, vary };

// `make` builds a graph and returns its snapshot; `verify` sees the copy in a fresh process.
// Unless the bytes may vary, two graphs built in differently soiled memory must give the same.
template <class T, class Make, class Verify>
void in_new_process(Make make, Verify verify, Bytes bytes = Bytes::repeatable) {
  const int step = steps++;
  if (receiving != nullptr) {
    if (std::strtol(receiving, nullptr, 10) == step) {
      receive<T>(verify);
    }
    return;
  }
  dirty(0xA5);
  const hpvm::Snapshot<T> snapshot = make();
  if (bytes == Bytes::repeatable) {
    dirty(0x3B);
    CHECK(same_bytes(snapshot.buf, make().buf));
  }
  send(snapshot.buf, step);
}

// A step that the receiving processes skip.
template <class Body>
void here(Body body) {
  if (receiving == nullptr) {
    body();
  }
}

// `body` must print `message` and abort.
template <class Body>
void aborts_with(const char* message, Body body) {
  if (receiving != nullptr) {
    return;
  }
  const int file = memfd_create("stderr", 0);
  const pid_t child = fork();
  if (child == 0) {
    dup2(file, STDERR_FILENO);
    body();
    std::_Exit(0);
  }
  int status = 0;
  char printed[2048] = {};
  CHECK(waitpid(child, &status, 0) == child && pread(file, printed, sizeof printed - 1, 0) >= 0);
  CHECK(contains(printed, message) && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
  close(file);
}

}  // namespace test

#endif
