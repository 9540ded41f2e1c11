// A topic of several users. It takes root to become them.
#include "support.hpp"

#include <grp.h>
#include <poll.h>
#include <sys/stat.h>

#include <filesystem>

namespace {

constexpr gid_t crew = 64000;
constexpr uid_t first_user = 64001;
constexpr uid_t second_user = 64002;

const std::filesystem::path folder = std::getenv("HPVM_TOPIC_DIR");

template <class Body>
pid_t start_as(uid_t user, Body body, gid_t group = crew) {
  return start([&] {
    CHECK(setgroups(0, nullptr) == 0 && setgid(group) == 0 && setuid(user) == 0);
    umask(077);
    body();
  });
}

template <class Options>
Options for_the_group() {
  Options options;
  options.with_group = true;
  return options;
}

Publisher<Note> publisher(const std::string& name) {
  return ok(Publisher<Note>::open(name.c_str(), for_the_group<hpvm::PublisherOptions>()));
}

Subscriber<Note> subscriber(const std::string& name) {
  return ok(Subscriber<Note>::open(name.c_str(), for_the_group<hpvm::SubscriberOptions>()));
}

std::size_t files() {
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator(folder), {}));
}

// All that may be left is the empty file of a topic whose maker was not the last to go.
void sweep() {
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    CHECK(entry.is_regular_file() && entry.file_size() == 0 && std::filesystem::remove(entry));
  }
}

void a_message_and_its_notifier_reach_another_user() {
  const pid_t reader = start_as(first_user, [] {
    auto own = subscriber("notes");
    pollfd notifier = {ok(own.descriptor()), POLLIN, 0};
    auto ready = publisher("ready");
    ok(ready.wait_for_subscribers(1, soon));
    send(ready, 0);
    CHECK(poll(&notifier, 1, 30'000) == 1 && is(ok(own.take(now)), 5, 100'000));
  });
  const pid_t writer = start_as(second_user, [] {
    ok(subscriber("ready").take(soon));
    auto own = publisher("notes");
    send(own, 5, 100'000);
  });
  CHECK(end_of(writer) == 0 && end_of(reader) == 0);
  sweep();
}

void others_have_topics_of_their_own() {
  const pid_t holder = start_as(first_user, [] {
    const auto own = publisher("notes");
    raise(SIGSTOP);
  });
  CHECK(waitpid(holder, nullptr, WUNTRACED) == holder);
  const auto publishers_seen = [](gid_t group, bool with_group, std::size_t count) {
    const auto look = [&] {
      hpvm::SubscriberOptions options;
      options.with_group = with_group;
      CHECK(ok(Subscriber<Note>::open("notes", options)).stats().publishers == count);
    };
    CHECK(end_of(start_as(second_user, look, group)) == 0);
  };
  publishers_seen(crew, true, 1);
  publishers_seen(crew, false, 0);
  publishers_seen(crew + 1, true, 0);

  // Another user takes over what a killed one has left, and empties it.
  CHECK(kill(holder, SIGKILL) == 0 && end_of(holder) == SIGKILL);
  publishers_seen(crew, true, 0);
  publishers_seen(crew, true, 0);
  CHECK(files() == 1);
  sweep();
}

void a_killed_users_notifier_stays_until_that_user_is_back() {
  const auto listen = [] {
    auto own = subscriber("notes");
    ok(own.descriptor());
    raise(SIGKILL);
  };
  const auto pass_a_note = [] {
    auto reader = subscriber("notes");
    pollfd notifier = {ok(reader.descriptor()), POLLIN, 0};
    auto writer = publisher("notes");
    send(writer, 1);
    CHECK(poll(&notifier, 1, 0) == 1);
  };
  CHECK(end_of(start_as(first_user, listen)) == SIGKILL);
  CHECK(end_of(start_as(second_user, pass_a_note)) == 0 && files() == 2);
  CHECK(end_of(start_as(first_user, pass_a_note)) == 0 && files() == 0);
}

// Whoever is behind finds the files made, and so catches up.
void two_users_may_open_a_new_topic_at_once() {
  const auto open_each = [] {
    for (int index = 0; index < 2000; ++index) {
      subscriber("race/" + std::to_string(index));
    }
  };
  const pid_t first = start_as(first_user, open_each);
  const pid_t second = start_as(second_user, open_each);
  CHECK(end_of(first) == 0 && end_of(second) == 0);
  sweep();
}

}  // namespace

int main() {
  CHECK(chmod(folder.c_str(), 01777) == 0);
  a_message_and_its_notifier_reach_another_user();
  others_have_topics_of_their_own();
  a_killed_users_notifier_stays_until_that_user_is_back();
  two_users_may_open_a_new_topic_at_once();
}
