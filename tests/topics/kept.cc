// keep_last, and the times of messages.
#include "support.hpp"

#include <poll.h>

#include <csignal>

namespace {

Publisher<Note> keeping(std::size_t count, hpvm::Allocator allocator = {}) {
  return ok(Publisher<Note>::open("map", {allocator, {}, false, false, false, count}));
}

std::vector<long> numbers(Subscriber<Note>& subscriber) {
  std::vector<long> all;
  while (const auto message = subscriber.take(now)) {
    CHECK(is(*message, (*message)->number));
    all.push_back((*message)->number);
  }
  return all;
}

std::vector<long> late(const hpvm::SubscriberOptions& options = {}) {
  auto subscriber = ok(Subscriber<Note>::open("map", options));
  const std::uint64_t waiting = subscriber.waiting();
  std::vector<long> all = numbers(subscriber);
  CHECK(waiting == all.size() && subscriber.dropped() == 0);
  return all;
}

std::int64_t wall_clock() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void each_publisher_keeps_its_own() {
  auto map = keeping(3);
  auto flood = keeping(0);
  CHECK(late().empty());
  for (long number = 0; number < 5; ++number) {
    send(map, number);
  }
  {
    auto calibration = keeping(1);
    send(calibration, 10);
    for (long number = 100; number < 5000; ++number) {
      send(flood, number);
    }
    send(map, 5);
    CHECK(late() == (std::vector<long>{3, 4, 10, 5}));
    CHECK(late({2}) == (std::vector<long>{10, 5}));
    CHECK(late({1, WhenFull::hold_back}).size() == 4);
    CHECK(end_of(start([] { CHECK(late().size() == 4); })) == 0);
  }
  CHECK(late() == (std::vector<long>{3, 4, 5}) && map.in_use() == 3);
}

void newer_messages_push_them_out_of_the_queue() {
  auto map = keeping(2);
  send(map, 0);
  send(map, 1);
  auto subscriber = ok(Subscriber<Note>::open("map", {3}));
  pollfd ready{ok(subscriber.descriptor()), POLLIN, 0};
  CHECK(poll(&ready, 1, 0) == 1);
  send(map, 2);
  send(map, 3);
  CHECK(subscriber.waiting() == 3 && subscriber.dropped() == 1);
  CHECK(numbers(subscriber) == (std::vector<long>{1, 2, 3}));
  CHECK(subscriber.dropped() == 1 && poll(&ready, 1, 0) == 0 && map.in_use() == 2);
}

void they_stay_for_whoever_has_opened_in_time() {
  Subscriber<Note> subscriber;
  {
    auto map = keeping(1, hpvm::Allocator::preallocated(1 << 16, 3));
    send(map, 0);
    subscriber = ok(Subscriber<Note>::open("map", {1, WhenFull::hold_back}));
    send(map, 1);
    CHECK(map.in_use() == 2);
  }
  CHECK(late().empty() && numbers(subscriber) == (std::vector<long>{0, 1}));
}

void a_killed_publisher_keeps_nothing() {
  const auto staying = keeping(0);
  for (int round = 0; round < 2; ++round) {
    CHECK(end_of(start([] {
            auto map = keeping(1024);
            send(map, 0);
            raise(SIGKILL);
          })) == SIGKILL);
    CHECK(late().empty());
  }
}

void none_is_reused_under_a_subscriber_that_opens_in_a_flood() {
  const auto staying = keeping(0);
  const pid_t child = start([] {
    auto map = keeping(2);
    for (long number = 0, parent = getppid(); getppid() == parent; ++number) {
      send(map, number, 100 + (number % 50));
    }
  });
  for (int round = 0; round < 500; ++round) {
    auto subscriber = ok(Subscriber<Note>::open("map", {2, WhenFull::hold_back}));
    const auto first = ok(subscriber.take(soon));
    const auto second = ok(subscriber.take(soon));
    const long number = first->number;
    CHECK(is(first, number, 100 + (number % 50)) &&
          is(second, number + 1, 100 + ((number + 1) % 50)));
  }
  CHECK(kill(child, SIGKILL) == 0 && end_of(child) == SIGKILL);
}

void a_message_has_its_time() {
  auto map = keeping(2);
  const std::int64_t before = wall_clock();
  send(map, 0);
  const std::int64_t between = wall_clock();
  ok(map.publish(ok(map.borrow())));
  const std::int64_t after = wall_clock();
  auto subscriber = ok(Subscriber<Note>::open("map"));
  const auto first = ok(subscriber.take(now));
  const auto second = ok(subscriber.take(now));
  CHECK(before <= first.time() && first.time() <= between);
  CHECK(between <= second.time() && second.time() <= after && second.sequence() == 1);
  CHECK(hpvm::Message<Note>().time() == 0);
}

void limits_are_named() {
  const auto most = keeping(1000);
  hpvm::PublisherOptions options;
  options.keep_last = 25;
  CHECK(fails(Publisher<Note>::open("map", options), ErrorCode::invalid_argument, "1024 in all"));
  options.keep_last = std::size_t{1} << 32;
  CHECK(fails(Publisher<Note>::open("other", options), ErrorCode::invalid_argument, "lower"));
  options.keep_last = 4;
  options.allocator = hpvm::Allocator::preallocated(1 << 16, 4);
  CHECK(fails(Publisher<Note>::open("map", options), ErrorCode::invalid_argument, "max_messages"));
}

}  // namespace

int main() {
  each_publisher_keeps_its_own();
  newer_messages_push_them_out_of_the_queue();
  they_stay_for_whoever_has_opened_in_time();
  a_killed_publisher_keeps_nothing();
  none_is_reused_under_a_subscriber_that_opens_in_a_flood();
  a_message_has_its_time();
  limits_are_named();
}
