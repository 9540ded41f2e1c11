// soak KILLS SEED: kills publishers and subscribers at random moments. The rest must go on, see no
// torn message, and get all the memory back.
#include "support.hpp"

#include <poll.h>
#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <memory>
#include <random>

struct Seal {
  virtual ~Seal() = default;
  virtual long value() const { return stamp; }
  long stamp = 0;
};

// Every part of it follows from the stamp. One with a seal is copied by each subscriber.
struct Parcel {
  long stamp = 0;
  std::vector<std::vector<long>> rows;
  std::unique_ptr<Seal> seal;

  void restamp(long value) {
    stamp = value;
    for (auto& row : rows) {
      std::fill(row.begin(), row.end(), value);
    }
  }

  bool is_whole() const {
    const auto is_right = [&](const std::vector<long>& row) {
      return !row.empty() &&
             std::count(row.begin(), row.end(), stamp) == static_cast<long>(row.size());
    };
    return !rows.empty() && std::all_of(rows.begin(), rows.end(), is_right) &&
           (!seal || seal->value() == stamp);
  }
};

namespace {

using Random = std::mt19937_64;
using Progress = std::atomic<long>;
constexpr const char* topic = "soak";
constexpr std::size_t publishers = 2;
constexpr std::size_t workers = 5;

Parcel parcel(Random& random, bool may_have_seal) {
  Parcel own;
  own.rows.assign(1 + random() % 8,
                  std::vector<long>(1 + random() % (random() % 16 == 0 ? 4000 : 20)));
  own.restamp(static_cast<long>(random() >> 1));
  if (may_have_seal && random() % 4 == 0) {
    own.seal = std::make_unique<Seal>();
    own.seal->stamp = own.stamp;
  }
  return own;
}

void publish(Random& random, Progress& progress) {
  const auto allocator =
      random() % 2 == 0 ? hpvm::Allocator() : hpvm::Allocator::preallocated(1 << 20, 64);
  auto publisher = ok(Publisher<Parcel>::open(topic, {allocator}));
  const Parcel shape = parcel(random, false);
  ok(publisher.set_prototype(&shape));
  for (auto left = random() % 2000; left > 0; --left) {
    const Parcel own = parcel(random, true);
    if (const auto sent = publisher.publish(&own, soon);
        sent.error().code() != ErrorCode::pool_full) {
      test::require_ok(sent.error());
      ++progress;
    }
    if (auto loan = publisher.borrow()) {
      (*loan)->restamp(own.stamp);
      ok(publisher.publish(*std::move(loan), soon));
    }
  }
}

void subscribe(Random& random, Progress& progress) {
  const bool holds_back = random() % 3 == 0;
  const bool polls = random() % 3 == 0;
  const std::size_t depth = 1U << random() % 8;
  auto subscriber = ok(Subscriber<Parcel>::open(
      topic, {depth, holds_back ? WhenFull::hold_back : WhenFull::drop_oldest}));
  std::deque<hpvm::Message<Parcel>> held;
  for (auto left = random() % 2000; left > 0; --left) {
    if (polls) {
      pollfd entry = {ok(subscriber.descriptor()), POLLIN, 0};
      CHECK(poll(&entry, 1, 60'000) == 1);
    }
    auto taken = subscriber.take(polls ? now : soon);
    // A publisher may have died between its signal and its message.
    if (polls && taken.error().code() == ErrorCode::timed_out) {
      continue;
    }
    auto message = ok(std::move(taken));
    const std::uint64_t next = held.empty() ? message.sequence() : held.back().sequence() + 1;
    CHECK(message->is_whole() &&
          (holds_back ? message.sequence() == next : message.sequence() >= next));
    held.push_back(std::move(message));
    if (held.size() > 3) {
      CHECK(held.front()->is_whole());
      held.pop_front();
    }
    ++progress;
  }
}

class Crowd {
 public:
  explicit Crowd(Random& random) : random_(random) {
    for (std::size_t index = 0; index < workers; ++index) {
      begin(index);
    }
  }
  Crowd(const Crowd&) = delete;
  Crowd& operator=(const Crowd&) = delete;
  ~Crowd() {
    for (const pid_t child : children_) {
      end(child);
    }
  }

  void replace_one() {
    usleep(static_cast<useconds_t>(random_() % 4000));
    const std::size_t index = random_() % workers;
    end(children_[index]);
    begin(index);
  }

  void check_that_none_is_stuck() const {
    for (std::size_t index = 0; index < workers; ++index) {
      const long seen = progress_[index];
      for (int waits = 0; progress_[index] == seen; ++waits) {
        CHECK(waits < 60'000 && usleep(1000) == 0);
      }
    }
  }

  static long taken() { return progress_[2] + progress_[3] + progress_[4]; }

 private:
  // A worker that has failed a check has ended in another way.
  static void end(pid_t child) { CHECK(kill(child, SIGKILL) == 0 && end_of(child) == SIGKILL); }

  void begin(std::size_t index) {
    children_[index] = start([index, seed = random_()] {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      for (Random random(seed);;) {
        (index < publishers ? publish : subscribe)(random, progress_[index]);
      }
    });
  }

  static inline auto* const progress_ =
      static_cast<Progress*>(mmap(nullptr, workers * sizeof(Progress), PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  Random& random_;
  pid_t children_[workers] = {};
};

template <class Between>
void run(Random& random, long kills, Between between) {
  for (; kills > 0; kills -= 50) {
    Crowd crowd(random);
    for (std::size_t count = workers; count < 50; ++count) {
      crowd.replace_one();
      between();
    }
    crowd.check_that_none_is_stuck();
  }
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const long kills = std::strtol(argv[1], nullptr, 10);
  Random random(std::strtoul(argv[2], nullptr, 10));
  // At first nothing survives, so the topic is made anew again and again.
  run(random, kills / 4, [] {});

  auto publisher = ok(Publisher<Parcel>::open(topic, {hpvm::Allocator::preallocated(8 << 20)}));
  auto subscriber = ok(Subscriber<Parcel>::open(topic, {4}));
  const std::uint64_t bytes = publisher.stats().shared_bytes;
  run(random, kills - kills / 4, [&] {
    const Parcel own = parcel(random, true);
    ok(publisher.publish(&own, soon));
    CHECK(ok(subscriber.take(now))->is_whole());
  });
  while (subscriber.take(now)) {
  }
  const hpvm::TopicStats stats = publisher.stats();
  CHECK(publisher.in_use() == 0 && stats.publishers == 1 && stats.subscribers == 1);
  // The ring and the records have grown, by less than the smallest segment.
  CHECK(stats.shared_bytes < bytes + (256 << 10) && stats.private_copies > 0);
  std::printf("%ld kills, %ld messages checked\n", kills, Crowd::taken());
}
