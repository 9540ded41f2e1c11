// What the topics' cases share. Each runs with HPVM_TOPIC_DIR set to a folder of its own.
#ifndef HPVM_TEST_TOPICS_SUPPORT_HPP
#define HPVM_TEST_TOPICS_SUPPORT_HPP

#include "check.hpp"

#include <chrono>
#include <string>
#include <vector>

using hpvm::ErrorCode;
using hpvm::Publisher;
using hpvm::Subscriber;
using hpvm::WhenFull;
using test::fails;
using test::ok;

constexpr std::chrono::seconds now{0};
// Only a failure takes this long.
constexpr std::chrono::seconds soon{30};

struct Note {
  long number = 0;
  std::string text;
  std::vector<int> values;
};

inline Note note(long number, std::size_t count = 3) {
  return {number, "a text that is too long to lie in its string", std::vector<int>(count, 7)};
}

inline void send(Publisher<Note>& publisher, long number, std::size_t count = 3) {
  Note own = note(number, count);
  ok(publisher.publish(&own, soon));
  own.values.assign(count, 0);
}

inline bool is(const hpvm::Message<Note>& message, long number, std::size_t count = 3) {
  const Note expected = note(number, count);
  return message->number == number && message->text == expected.text &&
         message->values == expected.values;
}

// The child inherits no endpoint, and closes those that `body` opens.
template <class Body>
pid_t start(Body body) {
  const pid_t child = fork();
  if (child == 0) {
    body();
    std::_Exit(0);
  }
  return child;
}

// Zero, or the signal that has ended it.
inline int end_of(pid_t child) {
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && (status == 0 || WIFSIGNALED(status)));
  return WTERMSIG(status);
}

#endif
