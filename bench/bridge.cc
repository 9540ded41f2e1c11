// bridge BRIDGE PEER: times messages between two programs through two bridges, on the loopback
// interface, beside two programs that use Zenoh themselves.
#include "processes.hpp"

using Words = std::vector<std::uint64_t>;

namespace {

using namespace bench;
constexpr int turns = 7;
const hpvm::SubscriberOptions patient{4096, hpvm::WhenFull::hold_back};

// In a message, the first word says whether it wants an answer, and the second how large.
struct Exchange {
  std::size_t words;
  std::size_t answer_words;
  int batch;
  int rounds;
};

// Sends borrowed messages, since Zenoh's user need not copy either.
class Sender {
 public:
  explicit Sender(const char* name) : publisher_(ok(hpvm::Publisher<Words>::open(name))) {
    ok(publisher_.wait_for_subscribers(1));
  }

  void send(std::size_t words, std::uint64_t wants_answer, std::uint64_t answer_words) {
    if (std::exchange(words_, words) != words) {
      const Words shape(words);
      ok(publisher_.set_prototype(&shape));
    }
    auto loan = ok(publisher_.borrow());
    (*loan)[0] = wants_answer;
    (*loan)[1] = answer_words;
    ok(publisher_.publish(std::move(loan)));
  }

 private:
  hpvm::Publisher<Words> publisher_;
  std::size_t words_ = 0;
};

void answer() {
  auto questions = ok(hpvm::Subscriber<Words>::open("question", patient));
  Sender answers("answer");
  for (;;) {
    const auto question = ok(questions.take());
    if ((*question)[0] == 2) {
      return;
    }
    if ((*question)[0] == 1) {
      answers.send((*question)[1], 0, 0);
    }
  }
}

double median(std::vector<double> all) {
  std::sort(all.begin(), all.end());
  return all[all.size() / 2];
}

std::size_t size_of(std::size_t words) {
  const Words shape(words);
  return hpvm_do_snapshot(&shape).buf->total_size();
}

// Two processes of the peer, of which the asking one takes its orders through pipes.
class Peer {
 public:
  Peer(const char* program, const std::string& endpoint) {
    int orders[2];
    int times[2];
    require(pipe2(orders, O_CLOEXEC) == 0 && pipe2(times, O_CLOEXEC) == 0, "pipe", "it has failed");
    answering_ = start([&] { become({program, "answer", endpoint}); });
    asking_ = start([&] {
      dup2(orders[0], STDIN_FILENO);
      dup2(times[1], STDOUT_FILENO);
      become({program, "ask", endpoint});
    });
    close(times[1]);
    orders_ = orders[1];
    times_ = times[0];
  }
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() {
    stop(asking_);
    stop(answering_);
  }

  double seconds(const Exchange& own) const {
    dprintf(orders_, "%zu %zu %d %d\n", size_of(own.words), size_of(own.answer_words), own.batch,
            own.rounds);
    char line[64] = {};
    require(read(times_, line, sizeof line - 1) > 0, "Zenoh alone", "it has failed");
    return std::strtod(line, nullptr);
  }

 private:
  pid_t asking_, answering_;
  int orders_, times_;
};

void compare(const Peer& peer) {
  auto answers = ok(hpvm::Subscriber<Words>::open("answer", patient));
  Sender questions("question");
  const auto bridged = [&](const Exchange& own) {
    std::vector<double> times(static_cast<std::size_t>(own.rounds));
    std::generate(times.begin(), times.end(), [&] {
      return milliseconds_of([&] {
               for (int left = own.batch; left > 0; --left) {
                 questions.send(own.words, left == 1 ? 1 : 0, own.answer_words);
               }
               require(ok(answers.take())->size() == own.answer_words, "bridge", "a wrong answer");
             }) /
             1000;
    });
    return median(times);
  };
  std::printf("%-10s %10s %14s %16s %7s\n", "", "bytes", "bridged, us", "Zenoh alone, us", "ratio");
  for (const Exchange& own :
       {Exchange{8, 8, 1, 1000}, Exchange{8192, 8192, 1, 300}, Exchange{500000, 500000, 1, 20},
        Exchange{8, 8, 20000, 3}, Exchange{8192, 8, 1000, 3}, Exchange{500000, 8, 30, 3}}) {
    std::vector<double> ours;
    std::vector<double> theirs;
    for (int turn = 0; turn < turns; ++turn) {
      ours.push_back(bridged(own));
      theirs.push_back(peer.seconds(own));
    }
    const double scale = 1e6 / (own.batch == 1 ? 2 : own.batch);
    std::printf("%-10s %10zu %14.2f %16.2f %7.2f\n", own.batch == 1 ? "latency" : "throughput",
                size_of(own.words), median(ours) * scale, median(theirs) * scale,
                median(ours) / median(theirs));
  }
  questions.send(8, 2, 0);
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 3, "usage", "bridge BRIDGE PEER");
  const int port = 20000 + (getpid() % 5000 * 2);
  const std::string endpoint = "tcp/127.0.0.1:" + std::to_string(port);
  const Peer peer(argv[2], "tcp/127.0.0.1:" + std::to_string(port + 1));
  const Host near;
  const Host far;
  far.enter();
  const pid_t far_bridge = start([&] {
    become({argv[1], "--listen", endpoint, "--receive=question", "--send=answer", "--hold-back"});
  });
  const pid_t answering = start(answer);
  near.enter();
  const pid_t near_bridge = start([&] {
    become({argv[1], "--connect", endpoint, "--send=question", "--receive=answer", "--hold-back"});
  });
  compare(peer);
  stop(answering, 0);
  stop(near_bridge);
  stop(far_bridge);
}
