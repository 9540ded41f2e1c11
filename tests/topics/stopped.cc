// A process is stopped while it has the topic's lock. A call that waited for it would never return.
#include "support.hpp"

#include <sys/epoll.h>

#include <csignal>
#include <thread>

namespace {

constexpr std::chrono::milliseconds brief{5};

template <class T>
bool is_locked_out(const hpvm::Result<T>& result) {
  return fails(result, ErrorCode::timed_out, "as when a debugger has stopped it");
}

void stop_in_the_lock(pid_t child, Publisher<Note>& publisher, Subscriber<Note>& subscriber) {
  const Note probe = note(0);
  for (;;) {
    while (subscriber.take(now)) {
    }
    send(publisher, 1);
    usleep(200);
    int status = 0;
    CHECK(kill(child, SIGSTOP) == 0 && waitpid(child, &status, WUNTRACED) == child);
    if (is_locked_out(publisher.publish(&probe, brief))) {
      return;
    }
    CHECK(kill(child, SIGCONT) == 0);
  }
}

}  // namespace

int main() {
  alarm(120);
  const pid_t child = start([] {
    const auto own = ok(Subscriber<Note>::open("notes", {1}));
    for (const pid_t parent = getppid(); getppid() == parent;) {
      own.stats();
    }
  });
  auto publisher = ok(Publisher<Note>::open("notes"));
  auto subscriber = ok(Subscriber<Note>::open("notes"));
  const int edges = epoll_create1(0);
  epoll_event event{EPOLLIN | EPOLLET, {}};
  CHECK(epoll_ctl(edges, EPOLL_CTL_ADD, ok(subscriber.descriptor()), &event) == 0);
  ok(publisher.wait_for_subscribers(2, soon));
  auto loan = ok(publisher.borrow());
  stop_in_the_lock(child, publisher, subscriber);

  // These wait for as long as it takes, and must keep no other thread waiting with them.
  std::thread patient([&] { send(publisher, 2); });
  std::thread opening([] { ok(Subscriber<Note>::open("notes")); });
  usleep(20000);

  const Note small = note(3);
  const Note needs_a_segment = note(3, 1 << 22);
  CHECK(is_locked_out(publisher.publish(&small, now)));
  CHECK(is_locked_out(publisher.publish(&needs_a_segment, brief)));
  CHECK(is_locked_out(publisher.publish(std::move(loan), brief)));
  ok(publisher.wait_for_subscribers(2, brief));
  CHECK(fails(publisher.wait_for_subscribers(9, brief), ErrorCode::timed_out, "fewer than 9"));
  CHECK(publisher.stats().subscribers == 2 && publisher.in_use() >= 2);
  CHECK(epoll_wait(edges, &event, 1, 0) == 1 && is(ok(subscriber.take(now)), 1));
  CHECK(fails(subscriber.take(brief), ErrorCode::timed_out, "no message"));
  CHECK(epoll_wait(edges, &event, 1, 0) == 0);

  CHECK(kill(child, SIGCONT) == 0);
  patient.join();
  opening.join();
  CHECK(epoll_wait(edges, &event, 1, 0) == 1 && is(ok(subscriber.take(now)), 2));
  ok(publisher.publish(&needs_a_segment, soon));
  CHECK(epoll_wait(edges, &event, 1, 0) == 1 && is(ok(subscriber.take(now)), 3, 1 << 22));
  CHECK(kill(child, SIGKILL) == 0 && end_of(child) == SIGKILL);
}
