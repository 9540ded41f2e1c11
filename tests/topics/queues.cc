// Delivery: order, depths, waiting, and what a message is to those who hold it.
#include "support.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include <map>
#include <memory>
#include <optional>
#include <thread>
#include <unordered_map>

struct Shape {
  virtual ~Shape() = default;
  virtual int sides() const { return 0; }
};

struct Square : Shape {
  int sides() const override { return 4; }
};

struct Drawing {
  std::shared_ptr<Shape> shape;
};

struct Linked {
  std::map<std::string, int> ranks;
  const int* best = nullptr;
  std::optional<std::string> remark;
};

struct Labelled {
  Note note;
  struct Part {
    std::vector<long> values;
    const char* label;
  } part;
};

namespace {

void many_of_each_come_in_any_order() {
  constexpr long each = 300;
  const auto publish = [](long first) {
    return start([=] {
      auto publisher = ok(Publisher<Note>::open("many"));
      ok(publisher.wait_for_subscribers(3, soon));
      for (long number = first; number < first + each; ++number) {
        send(publisher, number, static_cast<std::size_t>(number));
      }
    });
  };
  const auto subscribe = [](std::size_t depth) {
    return start([=] {
      auto subscriber = ok(Subscriber<Note>::open("/many", {depth, WhenFull::hold_back}));
      long next[2] = {0, each};
      for (std::uint64_t count = 0; count < 2 * each; ++count) {
        const auto message = ok(subscriber.take(soon));
        const long number = next[message->number / each]++;
        CHECK(message.sequence() == count && is(message, number, static_cast<std::size_t>(number)));
      }
      CHECK(subscriber.dropped() == 0 && subscriber.stats().private_copies == 0);
    });
  };
  for (const pid_t child :
       {publish(0), subscribe(1), subscribe(1000), publish(each), subscribe(5)}) {
    CHECK(end_of(child) == 0);
  }
}

void each_subscriber_has_its_own_depth_and_drops_are_counted() {
  auto publisher = ok(Publisher<Note>::open("depths"));
  send(publisher, -1);
  auto shallow = ok(Subscriber<Note>::open("depths", {2}));
  send(publisher, 0);
  send(publisher, 1);
  const auto kept = ok(shallow.take(now));
  auto deep = ok(Subscriber<Note>::open("depths", {100}));
  CHECK(is(ok(shallow.take(now)), 1) && fails(deep.take(now), ErrorCode::timed_out, "no message"));
  for (long number = 2; number < 50; ++number) {
    send(publisher, number);
  }
  CHECK(shallow.dropped() == 46 && shallow.waiting() == 2 && publisher.in_use() == 49);
  CHECK(is(ok(shallow.take(now)), 48) && shallow.dropped() == 46 && is(ok(deep.take(now)), 2));
  deep = {};
  CHECK(is(kept, 0) && publisher.in_use() == 2 && publisher.stats().subscribers == 1);
  shallow = {};
  CHECK(publisher.in_use() == 1);
  publisher = {};
  CHECK(is(kept, 0));
}

void a_full_queue_holds_the_publisher_back_until_its_subscriber_takes_or_dies() {
  auto publisher = ok(Publisher<Note>::open("held"));
  auto subscriber = ok(Subscriber<Note>::open("held", {1, WhenFull::hold_back}));
  send(publisher, 0);
  const Note own = note(9);
  CHECK(fails(publisher.publish(&own, std::chrono::milliseconds(5)), ErrorCode::timed_out,
              "holds back"));
  auto loan = ok(publisher.borrow());
  CHECK(!publisher.publish(std::move(loan), now) && publisher.in_use() == 2);
  std::thread sender([&] { send(publisher, 1); });
  CHECK(is(ok(subscriber.take(soon)), 0) && is(ok(subscriber.take(soon)), 1));
  sender.join();
  subscriber = {};

  const pid_t child = start([] {
    auto doomed = ok(Subscriber<Note>::open("held", {1, WhenFull::hold_back}));
    const auto held = ok(doomed.take(soon));
    while (doomed.waiting() == 0) {
      std::this_thread::yield();
    }
    raise(SIGKILL);
  });
  ok(publisher.wait_for_subscribers(1, soon));
  for (long number = 0; number < 3; ++number) {
    send(publisher, number);
  }
  CHECK(end_of(child) == SIGKILL && publisher.in_use() == 1);
}

void a_subscriber_sleeps_in_take_or_polls_its_descriptor() {
  auto subscriber = ok(Subscriber<Note>::open("waits"));
  rusage before{};
  rusage after{};
  getrusage(RUSAGE_SELF, &before);
  CHECK(fails(subscriber.take(std::chrono::milliseconds(250)), ErrorCode::timed_out, "no message"));
  getrusage(RUSAGE_SELF, &after);
  CHECK(after.ru_nvcsw > before.ru_nvcsw && after.ru_nvcsw < before.ru_nvcsw + 20);

  auto publisher = ok(Publisher<Note>::open("waits"));
  send(publisher, 0);
  pollfd entry = {ok(subscriber.descriptor()), POLLIN, 0};
  send(publisher, 1);
  for (long number = 0; number < 2; ++number) {
    CHECK(poll(&entry, 1, 0) == 1 && is(ok(subscriber.take(now)), number));
  }
  CHECK(poll(&entry, 1, 0) == 0);
  const pid_t child = start([] {
    auto other = ok(Publisher<Note>::open("waits"));
    send(other, 2);
  });
  CHECK(poll(&entry, 1, 60'000) == 1 && is(ok(subscriber.take(now)), 2));
  CHECK(end_of(child) == 0 && poll(&entry, 1, 0) == 0);
}

void an_edge_triggered_poll_misses_no_message() {
  constexpr long count = 20'000;
  auto subscriber = ok(Subscriber<Note>::open("edges", {1, WhenFull::hold_back}));
  const int poller = epoll_create1(0);
  epoll_event event = {EPOLLIN | EPOLLET, {}};
  CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, ok(subscriber.descriptor()), &event) == 0);
  const pid_t child = start([] {
    auto publisher = ok(Publisher<Note>::open("edges"));
    for (long number = 0; number < count; ++number) {
      send(publisher, number);
    }
  });
  for (long taken = 0; taken < count;) {
    CHECK(epoll_wait(poller, &event, 1, 30'000) == 1);
    while (subscriber.take(now)) {
      ++taken;
    }
  }
  CHECK(end_of(child) == 0);
}

void a_message_can_be_published_again() {
  auto publisher = ok(Publisher<Labelled>::open("first"));
  auto relay = ok(Publisher<Labelled>::open("second"));
  auto middle = ok(Subscriber<Labelled>::open("first"));
  auto last = ok(Subscriber<Labelled>::open("second"));
  const Labelled own{note(1, 4), {std::vector<long>(100'000), "label"}};
  ok(publisher.publish(&own));
  const auto message = ok(middle.take(now));
  ok(relay.publish(message.get()));
  const auto relayed = ok(last.take(now));
  const std::unique_ptr<Labelled> restored(ok(hpvm::restore(relayed)));
  CHECK(relayed.get() != message.get() && std::string(restored->part.label) == "label");
  CHECK(fails(hpvm::try_snapshot(&message->part, {hpvm::Untracked::error}),
              ErrorCode::untracked_pointer, "points into a snapshot or a message"));
}

void a_message_is_shared_read_only_and_outlives_a_killed_publisher() {
  auto first = ok(Subscriber<Note>::open("shared"));
  auto second = ok(Subscriber<Note>::open("shared"));
  const pid_t child = start([] {
    auto publisher = ok(Publisher<Note>::open("shared"));
    send(publisher, 1, 1 << 20);
    raise(SIGKILL);
  });
  CHECK(end_of(child) == SIGKILL);
  auto message = ok(first.take(now));
  CHECK(is(message, 1, 1 << 20) && ok(second.take(now)).get() == message.get());
  // The kernel refuses to store through it.
  int ends[2];
  CHECK(pipe(ends) == 0 && write(ends[1], "x", 1) == 1);
  CHECK(read(ends[0], const_cast<int*>(message->values.data()), 1) == -1 && errno == EFAULT);

  auto* buf = const_cast<HpvmBuf*>(message.buf());
  CHECK(use_on_device<const Note>(buf) == message.get());
  done_use_on_device(buf);
  const std::unique_ptr<Note> grown(ok(hpvm::restore(message)));
  grown->values.push_back(1);
  const int file = memfd_create("message", 0);
  ok(hpvm::send(file, message));
  CHECK(lseek(file, 0, SEEK_SET) == 0);
  const auto received = ok(hpvm::receive<Note>(file));
  CHECK(received.view()->values.size() + 1 == grown->values.size());

  const std::uint64_t bytes = first.stats().shared_bytes;
  message = {};
  CHECK(bytes > 4 << 20 && first.stats().shared_bytes < 1 << 20 && first.stats().publishers == 0);
}

void a_process_that_cannot_use_a_message_in_place_gets_one_copy() {
  auto publisher = ok(Publisher<Drawing>::open("virtual"));
  auto first = ok(Subscriber<Drawing>::open("virtual"));
  auto second = ok(Subscriber<Drawing>::open("virtual"));
  const Drawing drawing{std::make_shared<Square>()};
  ok(publisher.publish(&drawing));
  const auto message = ok(first.take(now));
  const std::shared_ptr<Shape> counted = message->shape;
  CHECK(counted->sides() == 4 && ok(second.take(now)).get() == message.get());
  CHECK(publisher.stats().private_copies == 1 && publisher.in_use() == 0);

  auto notes = ok(Publisher<Note>::open("taken"));
  const auto page = reinterpret_cast<std::uintptr_t>(ok(notes.borrow()).buf()) & ~0xFFFFUL;
  const pid_t child = start([&] {
    void* wanted = reinterpret_cast<void*>(page);
    CHECK(mmap(wanted, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == wanted);
    CHECK(is(ok(ok(Subscriber<Note>::open("taken")).take(soon)), 5));
  });
  ok(notes.wait_for_subscribers(1, soon));
  send(notes, 5);
  CHECK(end_of(child) == 0 && notes.stats().private_copies == 1);
}

void a_loan_is_published_where_it_lies_and_lent_again() {
  auto publisher = ok(Publisher<Linked>::open("loans"));
  auto subscriber = ok(Subscriber<Linked>::open("loans"));
  CHECK(ok(publisher.borrow())->ranks.empty());
  const Linked shape{{{"a", 1}, {"b", 2}}, nullptr, {}};
  ok(publisher.set_prototype(&shape));
  const Linked* place = nullptr;
  for (int round = 0; round < 3; ++round) {
    auto loan = ok(publisher.borrow());
    CHECK(round == 0 || loan.get() == place);
    place = loan.get();
    loan->best = &++loan->ranks.at("b");
    ok(publisher.publish(std::move(loan)));
    const auto message = ok(subscriber.take(now));
    CHECK(message.get() == place && *message->best == 3 + round);
  }

  auto loan = ok(publisher.borrow());
  const auto publish = [&] { return publisher.publish(std::move(loan)); };
  auto other = ok(Publisher<Linked>::open("loans/other"));
  const auto misplace = [&] { return other.publish(std::move(loan)); };
  CHECK(fails(misplace(), ErrorCode::invalid_argument, "another publisher"));
  loan->best = &shape.ranks.at("a");
  CHECK(fails(publish(), ErrorCode::escaped_pointer, "has left the buffer"));
  loan->best = nullptr;
  loan->remark = "new";
  CHECK(fails(publish(), ErrorCode::escaped_pointer, "has gained a pointer"));
  loan->remark.reset();
  CHECK(publish() && fails(publish(), ErrorCode::invalid_argument, "loan is empty"));
}

void each_misuse_is_named() {
  for (const char* name : {"", "a b", "../up", static_cast<const char*>(nullptr)}) {
    CHECK(fails(Publisher<Note>::open(name), ErrorCode::invalid_argument,
                "cannot be a topic's name"));
  }
  CHECK(fails(Subscriber<Note>::open("wrong", {1 << 20}), ErrorCode::invalid_argument, "depth"));
  auto publisher = ok(Publisher<Linked>::open("wrong"));
  CHECK(fails(Subscriber<Note>::open("wrong"), ErrorCode::wrong_type, "holds `Linked`"));
  CHECK(fails(Publisher<Note>::open("wrong"), ErrorCode::wrong_type, "topic \"wrong\""));
  CHECK(fails(publisher.publish(nullptr), ErrorCode::invalid_argument, "null"));
  CHECK(fails(Subscriber<Note>().take(), ErrorCode::invalid_argument, "subscriber is empty"));
  CHECK(hpvm_wait_for_subscribers(publisher.handle(), 1, -1, nullptr) == HPVM_ERROR_TIMED_OUT);
  CHECK(fails(publisher.wait_for_subscribers(1, now), ErrorCode::timed_out, "fewer than 1"));

  const int outside = 0;
  const Linked loose{{}, &outside, {}};
  CHECK(fails(publisher.publish(&loose), ErrorCode::untracked_pointer, "`Linked.best`"));
  auto subscriber = ok(Subscriber<Linked>::open("wrong"));
  ok(ok(Publisher<Linked>::open("wrong", {{}, {}, true})).publish(&loose));
  CHECK(ok(subscriber.take(now))->best == nullptr && publisher.in_use() == 0);

  CHECK(end_of(start([&] {
          CHECK(fails(subscriber.take(), ErrorCode::invalid_argument, "before a fork"));
          subscriber = {};
        })) == 0);
  CHECK(publisher.stats().subscribers == 1);
  std::vector<Subscriber<Linked>> crowd(255);
  for (auto& own : crowd) {
    own = ok(Subscriber<Linked>::open("wrong"));
  }
  CHECK(fails(Subscriber<Linked>::open("wrong"), ErrorCode::pool_full, "256 subscribers"));
  const Linked plain;
  ok(publisher.publish(&plain));
  const auto last = ok(crowd.back().take(now));
  crowd.clear();
  CHECK(subscriber.take(now) && publisher.in_use() == 1);
}

std::size_t seed = 1;

struct Seeded {
  std::size_t operator()(long key) const { return static_cast<std::size_t>(key) * seed; }
};

void a_subscriber_with_another_hash_gets_a_copy_that_it_can_search() {
  using Table = std::unordered_map<long, long, Seeded>;
  auto subscriber = ok(Subscriber<Table>::open("seeded"));
  for (const std::size_t own : {seed, std::size_t{7919}}) {
    const auto publish = [&] {
      seed = own;
      Table squares;
      for (long key = 0; key < 100; ++key) {
        squares[key] = key * key;
      }
      ok(ok(Publisher<Table>::open("seeded")).publish(&squares));
    };
    CHECK(end_of(start(publish)) == 0);
    const auto message = ok(subscriber.take(soon));
    for (long key = 0; key < 100; ++key) {
      CHECK(message->at(key) == key * key);
    }
    CHECK(subscriber.stats().private_copies == (own == seed ? 0 : 1));
  }
}

void a_limit_on_the_size_of_files_is_an_error() {
  // They stop it at the topic's tables, at its type's description, and at its messages.
  for (const rlim_t bytes : {rlim_t{1} << 10, rlim_t{4} << 20, rlim_t{48} << 20}) {
    CHECK(end_of(start([&] {
            const rlimit limit = {bytes, bytes};
            CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
            auto publisher = Publisher<Note>::open("limited");
            const Note large = note(1, 8 << 20);
            CHECK(publisher ? fails(publisher->publish(&large), ErrorCode::io, "ulimit -f")
                            : fails(publisher, ErrorCode::io, "ulimit -f"));
          })) == 0);
  }
}

}  // namespace

int main() {
  a_subscriber_with_another_hash_gets_a_copy_that_it_can_search();
  a_limit_on_the_size_of_files_is_an_error();
  many_of_each_come_in_any_order();
  each_subscriber_has_its_own_depth_and_drops_are_counted();
  a_full_queue_holds_the_publisher_back_until_its_subscriber_takes_or_dies();
  a_subscriber_sleeps_in_take_or_polls_its_descriptor();
  an_edge_triggered_poll_misses_no_message();
  a_message_can_be_published_again();
  a_message_is_shared_read_only_and_outlives_a_killed_publisher();
  a_process_that_cannot_use_a_message_in_place_gets_one_copy();
  a_loan_is_published_where_it_lies_and_lent_again();
  each_misuse_is_named();
}
