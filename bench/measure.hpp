// Times one workload three ways, in interleaved rounds, and keeps the best of each.
#ifndef BENCH_MEASURE_HPP
#define BENCH_MEASURE_HPP

#include <cereal/archives/binary.hpp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <hpvm_dclib.hpp>
#include <istream>
#include <memory>
#include <ostream>
#include <streambuf>
#include <vector>

#include "timing.hpp"

namespace bench {

// A stream over memory that is already mapped, so cereal pays for no growth and no page fault.
class Memory : public std::streambuf {
 public:
  explicit Memory(std::size_t capacity) : bytes_(capacity) {}

  void start_writing() { cursor_ = bytes_.data(); }
  std::size_t start_reading() {
    const auto written = static_cast<std::size_t>(cursor_ - bytes_.data());
    cursor_ = bytes_.data();
    return written;
  }

 protected:
  std::streamsize xsputn(const char* from, std::streamsize size) override {
    if (size > bytes_.data() + bytes_.size() - cursor_) {
      return 0;
    }
    std::memcpy(cursor_, from, static_cast<std::size_t>(size));
    cursor_ += size;
    return size;
  }
  std::streamsize xsgetn(char* to, std::streamsize size) override {
    std::memcpy(to, cursor_, static_cast<std::size_t>(size));
    cursor_ += size;
    return size;
  }

 private:
  std::vector<char> bytes_;
  char* cursor_ = nullptr;
};

// glibc merges freed blocks at the next large request, which would bill one contender for
// another's.
inline void settle() {
  void* volatile block = std::malloc(1 << 20);
  std::free(block);
}

inline void print_heading() {
  std::printf("Milliseconds to write a graph and make it usable again; the best of each.\n\n");
  std::printf("%-8s %8s %8s %8s %12s %11s %9s %10s\n", "workload", "dclib", "cereal", "memcpy",
              "cereal/dclib", "dclib/memcpy", "dclib MB", "cereal MB");
}

// `T` has a `digest()` of its contents, with which every result is checked.
template <class T>
void compare(const char* workload, const T& original, int rounds) {
  const auto expected = original.digest();
  auto snapshot = hpvm_do_snapshot(&original);
  const std::size_t size = snapshot.buf->total_size();
  Memory memory(2 * size);
  std::iostream stream(&memory);
  const std::vector<char> source(size, 1);
  std::vector<char> target(size);
  std::size_t cereal_size = 0;
  Best ours;
  Best theirs;
  Best copy;

  for (int round = 0; round < rounds; ++round) {
    const T* view = nullptr;
    ours.time([&] {
      require(static_cast<bool>(hpvm::snapshot_into(snapshot, &original)), workload, "no snapshot");
      view = use_on_device<T>(snapshot.buf);
    });
    require(view->digest() == expected, workload, "the snapshot differs");
    done_use_on_device(snapshot.buf);

    {
      T loaded;
      theirs.time([&] {
        memory.start_writing();
        cereal::BinaryOutputArchive{stream}(original);
        cereal_size = memory.start_reading();
        cereal::BinaryInputArchive{stream}(loaded);
      });
      require(loaded.digest() == expected, workload, "cereal's copy differs");
    }

    copy.time([&] { std::memcpy(target.data(), source.data(), size); });
    require(target == source, workload, "memcpy's copy differs");
  }
  std::printf("%-8s %8.2f %8.2f %8.2f %11.1fx %11.2fx %9.1f %10.1f\n", workload,
              ours.milliseconds(), theirs.milliseconds(), copy.milliseconds(),
              theirs.milliseconds() / ours.milliseconds(),
              ours.milliseconds() / copy.milliseconds(), static_cast<double>(size) / 1e6,
              static_cast<double>(cereal_size) / 1e6);
}

inline void print_reading_heading() {
  std::printf("\nMilliseconds to read bytes that are in memory; cereal checks nothing.\n\n");
  std::printf("%-8s %15s %8s %12s %12s %15s\n", "workload", "validated open", "restore",
              "cereal load", "cereal/open", "cereal/restore");
}

template <class T>
void compare_reading(const char* workload, const T& original, int rounds) {
  const auto expected = original.digest();
  const auto snapshot = hpvm_do_snapshot(&original);
  const std::size_t size = snapshot.buf->total_size();
  Memory memory(2 * size);
  std::iostream stream(&memory);
  memory.start_writing();
  cereal::BinaryOutputArchive{stream}(original);
  Best open;
  Best restore;
  Best load;

  for (int round = 0; round < rounds; ++round) {
    {
      hpvm::View<T> view;
      open.time([&] { view = *hpvm::open<T>(snapshot.buf, size); });
      require(view->digest() == expected, workload, "the view differs");
    }
    {
      std::unique_ptr<T> restored;
      restore.time([&] { restored.reset(*hpvm::restore(snapshot)); });
      require(restored->digest() == expected, workload, "the restored graph differs");
    }
    settle();
    {
      T loaded;
      memory.start_reading();
      load.time([&] { cereal::BinaryInputArchive{stream}(loaded); });
      require(loaded.digest() == expected, workload, "cereal's copy differs");
    }
    settle();
  }
  std::printf("%-8s %15.2f %8.2f %12.2f %11.1fx %14.1fx\n", workload, open.milliseconds(),
              restore.milliseconds(), load.milliseconds(),
              load.milliseconds() / open.milliseconds(),
              load.milliseconds() / restore.milliseconds());
}

}  // namespace bench

#endif
