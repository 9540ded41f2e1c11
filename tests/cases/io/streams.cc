// send and receive work on pipes and sockets, whatever the pace of the other side.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>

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
  const Frame own{number, std::vector<int>(size, number)};
  return hpvm_do_snapshot(&own);
}

struct Ends {
  explicit Ends(bool is_socket) {
    CHECK((is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) == 0);
  }
  int in() const { return ends[0]; }
  int out() const { return ends[1]; }
  int ends[2] = {};
};

// What send writes.
static std::string bytes_of(const hpvm::Snapshot<Frame>& snapshot) {
  const Ends ends(false);
  std::string bytes(snapshot.buf->total_size(), '\0');
  test::ok(hpvm::send(ends.out(), snapshot));
  CHECK(read(ends.in(), bytes.data(), bytes.size() + 1) == static_cast<ssize_t>(bytes.size()));
  return bytes;
}

static hpvm::Result<hpvm::Snapshot<Frame>> receive_from(const std::string& bytes,
                                                        const hpvm::ReadOptions& options = {}) {
  const Ends ends(true);
  CHECK(write(ends.out(), bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size()) &&
        close(ends.out()) == 0);
  auto result = hpvm::receive<Frame>(ends.in(), options);
  close(ends.in());
  return result;
}

static volatile std::sig_atomic_t alarms = 0;

static void several_in_a_row(bool is_socket, bool blocks) {
  const Ends ends(is_socket);
  for (const int end : ends.ends) {
    CHECK(fcntl(end, F_SETFL, blocks ? 0 : O_NONBLOCK) == 0);
  }
  std::thread sender([&] {
    for (int number = 0; number < 6; ++number) {
      test::ok(hpvm::send(ends.out(), frame(number, number % 2 == 0 ? 1 : 500000)));
    }
    const double other = 1;
    test::ok(hpvm::send(ends.out(), hpvm_do_snapshot(&other)));
    for (const char byte : bytes_of(frame(6, 2))) {
      while (write(ends.out(), &byte, 1) != 1) {
      }
      usleep(20);
    }
    close(ends.out());
  });
  for (int number = 0; number < 7; ++number) {
    // A refusal takes the whole message, so the next one can be read.
    CHECK(number < 6 ||
          test::fails(hpvm::receive<Frame>(ends.in()), ErrorCode::wrong_type, "`double`"));
    const auto snapshot = test::ok(hpvm::receive<Frame>(ends.in()));
    CHECK(snapshot.view()->number == number && snapshot.view()->pixels.back() == number);
  }
  CHECK(test::fails(hpvm::receive<Frame>(ends.in()), ErrorCode::closed, "ended"));
  sender.join();
}

static void closed_peers(bool is_socket) {
  const Ends ends(is_socket);
  std::thread reader([&] {
    char some[100];
    CHECK(read(ends.in(), some, sizeof some) > 0 && close(ends.in()) == 0);
  });
  CHECK(test::fails(hpvm::send(ends.out(), frame(1, 1000000)), ErrorCode::closed, "closed"));
  reader.join();
  CHECK(test::fails(hpvm::send(ends.out(), frame(1, 1)), ErrorCode::closed, "closed"));
  sigset_t blocked;
  CHECK(pthread_sigmask(SIG_BLOCK, nullptr, &blocked) == 0 && sigismember(&blocked, SIGPIPE) == 0);
}

static void bad_streams() {
  const std::string bytes = bytes_of(frame(1, 2));
  for (std::size_t size = 1; size < bytes.size(); ++size) {
    CHECK(test::fails(receive_from(bytes.substr(0, size)), ErrorCode::truncated, "truncated"));
  }
  std::string changed = bytes;
  changed[sizeof(HpvmBuf)] = 2;
  CHECK(test::fails(receive_from(changed), ErrorCode::damaged, "checksum"));
  CHECK(test::fails(receive_from(std::string(200, 'x')), ErrorCode::not_a_snapshot,
                    "not a snapshot"));
  CHECK(test::fails(receive_from(bytes, {bytes.size() - 1}), ErrorCode::too_large, "max_size"));
  CHECK(receive_from(bytes, {bytes.size()}));

  // A header that agrees with itself, and claims 8 TiB.
  hpvm_dc_header header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  header.marks += 1ULL << 40;
  header.size += 1ULL << 43;
  const std::string claim(reinterpret_cast<const char*>(&header), sizeof header);
  CHECK(test::fails(receive_from(claim), ErrorCode::too_large, "the limit is 1073741824"));

  CHECK(test::fails(hpvm::send(-1, frame(1, 1)), ErrorCode::io, "descriptor -1"));
  CHECK(test::fails(hpvm::receive<Frame>(-1), ErrorCode::io, "descriptor -1"));
  const Ends idle(true);
  const timeval timeout{0, 1000};
  CHECK(setsockopt(idle.in(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
  CHECK(test::fails(hpvm::receive<Frame>(idle.in()), ErrorCode::io, "timeout"));
}

int main() {
  // The test's runner ignores it, and programs inherit that.
  std::signal(SIGPIPE, SIG_DFL);
  bad_streams();
  closed_peers(false);
  closed_peers(true);

  // Without SA_RESTART, each alarm interrupts a call.
  struct sigaction action{};
  action.sa_handler = [](int) { alarms = 1; };
  const itimerval often{{0, 200}, {0, 200}};
  CHECK(sigaction(SIGALRM, &action, nullptr) == 0 && setitimer(ITIMER_REAL, &often, nullptr) == 0);
  for (const bool blocks : {true, false}) {
    several_in_a_row(false, blocks);
    several_in_a_row(true, blocks);
  }
  const itimerval never{};
  CHECK(setitimer(ITIMER_REAL, &never, nullptr) == 0 && alarms == 1);
}
