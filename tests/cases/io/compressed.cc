// load and receive recognize what save_compressed and send_compressed write.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <fstream>
#include <iterator>
#include <string>
#include <thread>
#include <vector>

#include "check.hpp"

using hpvm::ErrorCode;

struct Frame {
  int number;
  std::vector<int> pixels;
};

static hpvm::Snapshot<Frame> frame(int number, std::size_t size) {
  Frame own{number, std::vector<int>(size, number)};
  for (std::size_t index = 0; index < size; index += 8) {
    own.pixels[index] = static_cast<int>(index);
  }
  return hpvm_do_snapshot(&own);
}

static std::string bytes_of(const hpvm::Snapshot<Frame>& snapshot) {
  return {reinterpret_cast<const char*>(snapshot.buf), snapshot.buf->total_size()};
}

static std::string contents(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

static hpvm::Result<hpvm::Snapshot<Frame>> receive_from(const std::string& bytes,
                                                        const hpvm::ReadOptions& options = {}) {
  int ends[2];
  CHECK(pipe(ends) == 0 &&
        write(ends[1], bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size()) &&
        close(ends[1]) == 0);
  auto result = hpvm::receive<Frame>(ends[0], options);
  close(ends[0]);
  return result;
}

static void files(const std::string& path) {
  const auto snapshot = frame(7, 100000);
  const std::size_t size = snapshot.buf->total_size();
  test::ok(hpvm::save_compressed(snapshot, path));
  const std::string packed = contents(path);
  CHECK(packed.size() < size / 2);
  CHECK(bytes_of(test::ok(hpvm::load<Frame>(path, {size}))) == bytes_of(snapshot));
  test::ok(hpvm::save_compressed(snapshot.view(), path));
  CHECK(contents(path) == packed);

  // The limit is on what it unpacks to.
  CHECK(test::fails(hpvm::load<Frame>(path, {size - 1}), ErrorCode::too_large, "max_size"));
  CHECK(test::fails(hpvm::load<int>(path), ErrorCode::wrong_type, "`Frame`"));
  CHECK(test::fails(hpvm::map<Frame>(path), ErrorCode::not_a_snapshot, "with load or receive"));
  alignas(64) char start[256];
  packed.copy(start, sizeof start);
  for (const std::size_t length : {std::size_t{16}, sizeof start}) {
    CHECK(test::fails(hpvm::open<Frame>(start, length), ErrorCode::not_a_snapshot, "compressed"));
  }

  const auto load_from = [&](const std::string& bytes) {
    std::ofstream(path, std::ios::binary) << bytes;
    return hpvm::load<Frame>(path);
  };
  CHECK(test::fails(load_from(packed + "more"), ErrorCode::damaged, "4 more bytes"));
  for (const std::size_t length : {std::size_t{2}, packed.size() / 2, packed.size() - 1}) {
    CHECK(test::fails(load_from(packed.substr(0, length)), ErrorCode::truncated, "truncated"));
  }
}

static void damage(const std::string& path) {
  const auto snapshot = frame(1, 40);
  test::ok(hpvm::save_compressed(snapshot, path));
  const std::string packed = contents(path);
  for (std::size_t size = 1; size < packed.size(); ++size) {
    CHECK(test::fails(receive_from(packed.substr(0, size)), ErrorCode::truncated, "truncated"));
  }
  // A changed distance may lead to equal bytes.
  for (std::size_t at = 0; at < packed.size(); ++at) {
    std::string changed = packed;
    changed[at] = static_cast<char>(changed[at] ^ 1 << at % 8);
    const auto result = receive_from(changed);
    CHECK(result ? bytes_of(*result) == bytes_of(snapshot)
                 : result.error().code() != ErrorCode::internal &&
                       result.error().code() != ErrorCode::io);
  }
  std::string changed = packed;
  changed[6] = static_cast<char>(changed[6] ^ 1);
  CHECK(test::fails(receive_from(changed), ErrorCode::damaged, "LZ4 frame"));
  CHECK(test::fails(receive_from(packed, {200}), ErrorCode::too_large, "max_size"));

  int ends[2];
  const timeval timeout{0, 1000};
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], packed.data(), 30) == 30 &&
        setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
  CHECK(test::fails(hpvm::receive<Frame>(ends[0]), ErrorCode::io, "timeout"));
  CHECK(close(ends[0]) == 0);
  for (const std::size_t size : {1U, 500000U}) {
    CHECK(test::fails(hpvm::send_compressed(ends[1], frame(1, size)), ErrorCode::closed, "closed"));
  }
}

// Each call takes its own message and no more, whichever kind follows.
static void mixed_stream(bool blocks) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  for (const int end : ends) {
    CHECK(fcntl(end, F_SETFL, blocks ? 0 : O_NONBLOCK) == 0);
  }
  const auto numbered = [](int number) { return frame(number, number % 2 == 0 ? 1 : 500000); };
  std::thread sender([&] {
    const double other = 1;
    test::ok(hpvm::send_compressed(ends[1], hpvm_do_snapshot(&other)));
    for (int number = 0; number < 6; ++number) {
      // A program may take the address of either.
      const auto plain = &hpvm::send<hpvm::Snapshot<Frame>>;
      const auto compressed = &hpvm::send_compressed<hpvm::Snapshot<Frame>>;
      test::ok((number % 3 == 1 ? plain : compressed)(ends[1], numbered(number)));
    }
    close(ends[1]);
  });
  CHECK(test::fails(hpvm::receive<Frame>(ends[0]), ErrorCode::wrong_type, "`double`"));
  for (int number = 0; number < 6; ++number) {
    CHECK(bytes_of(test::ok(hpvm::receive<Frame>(ends[0]))) == bytes_of(numbered(number)));
  }
  CHECK(test::fails(hpvm::receive<Frame>(ends[0]), ErrorCode::closed, "ended"));
  sender.join();
}

int main(int /*count*/, char** arguments) {
  // The test's runner ignores it, and programs inherit that.
  std::signal(SIGPIPE, SIG_DFL);
  const std::string path = std::string(arguments[0]) + ".lz4";
  files(path);
  damage(path);
  mixed_stream(true);
  mixed_stream(false);
}
