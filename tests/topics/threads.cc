// Threads that share messages through a topic alone, which ThreadSanitizer must see no race in.
#include "support.hpp"

#include <thread>

int main() {
  constexpr long each = 500;
  auto publisher = ok(Publisher<Note>::open("threads"));
  auto subscriber = ok(Subscriber<Note>::open("threads", {2, WhenFull::hold_back}));
  const Note shape = note(0);
  ok(publisher.set_prototype(&shape));
  const auto publish = [&] {
    for (long number = 0; number < each; ++number) {
      send(publisher, number);
      auto loan = ok(publisher.borrow());
      loan->number = number;
      ok(publisher.publish(std::move(loan), soon));
    }
  };
  const auto take = [&] {
    for (long count = 0; count < 2 * each; ++count) {
      const auto message = ok(subscriber.take(soon));
      CHECK(is(message, message->number));
    }
  };
  std::thread threads[] = {std::thread(publish), std::thread(publish), std::thread(take),
                           std::thread(take)};
  for (std::thread& thread : threads) {
    thread.join();
  }
}
