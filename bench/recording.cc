// recording HETERO_DC FILE: publishes at fixed rates, and has the recorder say what it drops.
#include <thread>

#include "processes.hpp"

struct Sample {
  long number = 0;
  std::string sensor = "imu";
  std::vector<unsigned char> bytes;
};

namespace {

using namespace bench;
constexpr long seconds = 10;

// The processor time that it takes to write the same bytes to a file, and nothing else.
double plain_writing(const char* path, long total) {
  const pid_t writer = start([&] {
    const std::vector<char> chunk(1 << 20, 1);
    const int file = open(path, O_WRONLY | O_TRUNC);
    for (long done = 0; done < total; done += 1 << 20) {
      require(write(file, chunk.data(), chunk.size()) > 0, path, "cannot be written");
    }
    fsync(file);
  });
  return stop(writer, 0);
}

void record(char** paths, std::size_t size, long rate, const char* option) {
  unlink(paths[2]);
  std::printf("%zu bytes at %ld Hz, %s\n", size, rate, option);
  const pid_t recorder =
      start([&] { become({paths[1], "topic", "record", "a", "-o", paths[2], option}); });
  auto publisher = ok(hpvm::Publisher<Sample>::open("a"));
  ok(publisher.wait_for_subscribers(1));
  Sample sample;
  for (unsigned state = 1; sample.bytes.size() < size; state = (state * 1664525) + 1013904223) {
    sample.bytes.push_back(static_cast<unsigned char>(state >> 28));
  }
  const auto begin = std::chrono::steady_clock::now();
  for (; sample.number < seconds * rate; ++sample.number) {
    std::this_thread::sleep_until(begin +
                                  std::chrono::nanoseconds(sample.number * 1000000000 / rate));
    ok(publisher.publish(&sample));
  }
  const double used = stop(recorder);
  const long total = std::ifstream(paths[2], std::ios::ate).tellg();
  std::printf("  the recorder has used %.0f%% of a processor, and plain writing %.1f%%\n",
              100 * used / seconds, 100 * plain_writing(paths[2], total) / seconds);
  unlink(paths[2]);
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 3, "usage", "recording HETERO_DC FILE");
  const Host host;
  host.enter();
  record(argv, 4000000, 30, "--compression=none");
  record(argv, 4000000, 30, "--compression=lz4");
  record(argv, 48, 50000, "--compression=none");
  record(argv, 48, 50000, "--compression=lz4");
  record(argv, 48, 50000, "--encoding=json");
}
