// topics PEER: times a message between two processes, beside iceoryx2 and beside cereal on a
// socket.
#include <hpvm_dclib.hpp>

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cereal/archives/binary.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <chrono>
#include <istream>

#include "peers/memory.hpp"
#include "processes.hpp"
#include "workloads.hpp"

namespace bench {

template <class Archive>
void serialize(Archive& archive, Record& record) {
  archive(record.id, record.name, record.values);
}

namespace {

using Words = std::vector<std::uint64_t>;
constexpr int rounds = 21;
constexpr int batches = 10;
constexpr std::uint64_t trips = 2000;
constexpr int large_trips = 40;

// Runs `end(true)` here and `end(false)` in a child, and gives the former's result.
template <class End>
double in_two_processes(End end) {
  const pid_t child = fork();
  if (child == 0) {
    end(false);
    std::_Exit(0);
  }
  const double result = end(true);
  int status = -1;
  require(waitpid(child, &status, 0) == child && status == 0, "topics", "the other end has failed");
  return result;
}

std::string topic(bool is_first, bool is_forward) {
  return "hpvm-bench/" + std::to_string(is_first ? getpid() : getppid()) +
         (is_forward ? "/forth" : "/back");
}

// Nanoseconds, as half a round trip. Each end borrows its next message while it waits.
double hand_over(std::size_t bytes, hpvm::Timeout timeout) {
  return in_two_processes([&](bool is_first) {
    auto publisher = ok(hpvm::Publisher<Words>::open(topic(is_first, is_first)));
    auto subscriber = ok(hpvm::Subscriber<Words>::open(topic(is_first, !is_first), {1}));
    const Words shape(bytes / 8);
    ok(publisher.set_prototype(&shape));
    ok(publisher.wait_for_subscribers(1));
    const auto receive = [&](std::uint64_t trip) {
      for (;;) {
        if (const auto message = subscriber.take(timeout)) {
          return require((*message)->front() == trip, "topics", "a wrong message");
        }
      }
    };
    auto loan = ok(publisher.borrow());
    Best best;
    for (int batch = 0; batch < (timeout.raw() == 0 ? batches : 2); ++batch) {
      best.time([&] {
        for (std::uint64_t trip = 0; trip < trips; ++trip) {
          if (!is_first) {
            receive(trip);
          }
          loan->front() = trip;
          ok(publisher.publish(std::move(loan)));
          loan = ok(publisher.borrow());
          if (is_first) {
            receive(trip);
          }
        }
      });
    }
    return best.milliseconds() * 1e6 / (2 * trips);
  });
}

double peers_hand_over(const char* peer, std::size_t bytes) {
  int ends[2];
  require(pipe(ends) == 0, "topics", "no pipe");
  return in_two_processes([&](bool is_first) {
    if (!is_first) {
      dup2(ends[1], STDOUT_FILENO);
      execl(peer, peer, std::to_string(bytes).c_str(), std::to_string(batches).c_str(),
            std::to_string(trips).c_str(), nullptr);
      std::_Exit(1);
    }
    close(ends[1]);
    char text[64] = {};
    require(read(ends[0], text, sizeof text - 1) > 0, "topics", "iceoryx2 has failed");
    close(ends[0]);
    return std::strtod(text, nullptr);
  });
}

// Every byte is read, a word at a time. The digest of workloads.hpp would take longer than
// publishing.
template <class Range>
Digest sum_of(const Range& range) {
  const char* bytes = reinterpret_cast<const char*>(range.data());
  const std::size_t size = range.size() * sizeof range[0];
  const auto word_at = [&](std::size_t at) {
    Digest word = 0;
    std::memcpy(&word, bytes + at, sizeof word);
    return word;
  };
  if (size < 8) {
    return mix_all(0, range);
  }
  Digest sum = word_at(size - 8);
  std::size_t at = 0;
  for (; at + 32 < size; at += 32) {
    sum += word_at(at) + word_at(at + 8) + word_at(at + 16) + word_at(at + 24);
  }
  for (; at + 8 < size; at += 8) {
    sum += word_at(at);
  }
  return sum;
}

Digest read_all(const Records& records) {
  Digest all = 0;
  for (const Record& record : records.records) {
    all = mix(all + record.id + sum_of(record.name), sum_of(record.values));
  }
  return all;
}

// Milliseconds until the reader's digest of the whole message is back. Both ends sleep as they
// wait.
template <class Send, class Answer>
double there_and_back(const Records& records, bool is_first, Send send, Answer answer) {
  const Digest expected = read_all(records);
  Best best;
  for (int trip = 0; trip < large_trips; ++trip) {
    is_first ? best.time([&] { require(send() == expected, "topics", "a wrong digest"); })
             : answer();
  }
  return best.milliseconds();
}

double by_topic(const Records& records) {
  return in_two_processes([&](bool is_first) {
    const std::string forth = topic(is_first, true);
    const std::string back = topic(is_first, false);
    auto publisher = ok(hpvm::Publisher<Records>::open(forth));
    auto answers = ok(hpvm::Publisher<Digest>::open(back));
    auto subscriber =
        is_first ? hpvm::Subscriber<Records>() : ok(hpvm::Subscriber<Records>::open(forth));
    auto answered =
        is_first ? ok(hpvm::Subscriber<Digest>::open(back)) : hpvm::Subscriber<Digest>();
    ok(publisher.wait_for_subscribers(1));
    const auto send = [&] {
      ok(publisher.publish(&records));
      return *ok(answered.take());
    };
    return there_and_back(records, is_first, send, [&] {
      const Digest found = read_all(*ok(subscriber.take()));
      ok(answers.publish(&found));
    });
  });
}

// A reader that keeps no message can load into the last, and then allocates nothing.
double by_socket(const Records& records, bool reuses) {
  int ends[2];
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "topics", "no socket");
  const double result = in_two_processes([&](bool is_first) {
    const int socket = ends[is_first ? 0 : 1];
    const int most = 8 << 20;
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &most, sizeof most);
    const auto put = [&](const void* bytes, std::size_t size) {
      require(::send(socket, bytes, size, 0) == static_cast<ssize_t>(size), "topics",
              "a short write");
    };
    const auto get = [&](void* bytes, std::size_t size) {
      require(recv(socket, bytes, size, MSG_WAITALL) == static_cast<ssize_t>(size), "topics",
              "a short read");
    };
    Memory memory;
    std::iostream stream(&memory);
    Records loaded;
    std::uint64_t word = 0;
    const auto send = [&] {
      memory.rewind();
      cereal::BinaryOutputArchive{stream}(records.records);
      word = memory.position();
      put(&word, sizeof word);
      put(memory.data(), word);
      get(&word, sizeof word);
      return word;
    };
    return there_and_back(records, is_first, send, [&] {
      get(&word, sizeof word);
      get(memory.data(), word);
      memory.rewind();
      if (!reuses) {
        loaded = {};
      }
      cereal::BinaryInputArchive{stream}(loaded.records);
      word = read_all(loaded);
      put(&word, sizeof word);
    });
  });
  close(ends[0]);
  close(ends[1]);
  return result;
}

// The distance between the two processors decides a round's time, so the best would be luck.
double median(std::vector<double> all) {
  std::sort(all.begin(), all.end());
  return all[all.size() / 2];
}

void compare_hand_overs(const char* peer) {
  std::printf("\n%-28s %9s %9s %7s %9s\n", "a borrowed message, ns", "dclib", "iceoryx2", "ratio",
              "sleeping");
  for (const std::size_t bytes : {64, 4 << 10, 256 << 10, 16 << 20}) {
    std::vector<double> own;
    std::vector<double> other;
    for (int round = 0; round < rounds; ++round) {
      own.push_back(hand_over(bytes, std::chrono::seconds(0)));
      other.push_back(peers_hand_over(peer, bytes));
    }
    std::printf("%-28zu %9.0f %9.0f %7.2f %9.0f\n", bytes, median(own), median(other),
                median(own) / median(other), hand_over(bytes, {}));
    std::fflush(stdout);
  }
}

void compare_large(const char* title, const Records& records) {
  Best own;
  Best reusing;
  Best fresh;
  for (int round = 0; round < rounds / 2; ++round) {
    own.add(by_topic(records));
    reusing.add(by_socket(records, true));
    fresh.add(by_socket(records, false));
  }
  std::printf("%-28s %9.3f %9.3f %7.1f %9.3f %7.1f %5.1f\n", title, own.milliseconds(),
              reusing.milliseconds(), reusing.milliseconds() / own.milliseconds(),
              fresh.milliseconds(), fresh.milliseconds() / own.milliseconds(),
              static_cast<double>(hpvm_do_snapshot(&records).buf->total_size()) / 1e6);
  std::fflush(stdout);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::require(argc == 2, "topics", "name the program that is built from bench/peers/iceoryx2");
  bench::keep_freed_memory();
  bench::level_huge_pages();
  bench::compare_hand_overs(argv[1]);

  std::printf("\n%-28s %9s %9s %7s %9s %7s %5s\n", "published and read, ms", "dclib", "socket",
              "faster", "anew", "faster", "MB");
  bench::Records records = std::move(*bench::make_records(1));
  records.records.resize(32'000);
  bench::compare_large("32,000 small records", records);
  records.records.resize(1000);
  for (bench::Record& record : records.records) {
    record.values.assign(1000, static_cast<float>(record.id % 1000));
  }
  bench::compare_large("1,000 rows of 1,000 floats", records);
}
