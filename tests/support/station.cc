// Publishes and checks the messages of the tests of recordings, the bridge and Python.
//
//   station publish NAME FIRST COUNT [SAMPLES [PAUSE_MS [KEEP_LAST [SUBSCRIBERS]]]]
//   station take NAME COUNT        prints each one's number and time
//   station save FILE NUMBER [SAMPLES]
//
// A publisher that keeps messages stays until its input ends. With NEXT_YEAR its type has changed,
// and it migrates unless STRICT is set.
#include "check.hpp"

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

struct Sensor {
  virtual ~Sensor() = default;
  virtual int range() const = 0;
};

struct Lidar : Sensor {
  explicit Lidar(int own) : metres(own) {}
  int range() const override { return metres; }
  int metres;
};

struct Reading {
#ifdef NEXT_YEAR
  double quality = 0.5;
#endif
  long number = 0;
  std::string place;
  std::vector<float> samples;
  std::map<std::string, int> counts;
  // Only the odd ones have it, so the others are read in place.
  std::shared_ptr<Sensor> sensor;
};

namespace {

using test::ok;
constexpr std::chrono::seconds soon{60};

Reading reading(long number, long samples) {
  Reading own;
  own.number = number;
  own.place = "a place whose name is too long for its string";
  own.samples.assign(static_cast<std::size_t>(samples), static_cast<float>(number) / 2);
  own.counts = {{"a", 1}, {"b", 2}};
  if (number % 2 == 1) {
    own.sensor = std::make_shared<Lidar>(static_cast<int>(number));
  }
  return own;
}

void take(const char* name, long count) {
  hpvm::SubscriberOptions options{16, hpvm::WhenFull::hold_back};
#ifdef NEXT_YEAR
  options.migrate = std::getenv("STRICT") == nullptr;
#endif
  auto subscriber = ok(hpvm::Subscriber<Reading>::open(name, options));
  for (long index = 0; index < count; ++index) {
    const auto message = ok(subscriber.take(soon));
    const Reading own = reading(message->number, static_cast<long>(message->samples.size()));
    CHECK(message->place == own.place && message->samples == own.samples);
    CHECK(message->counts.at("b") == 2 && !message->sensor == !own.sensor);
    CHECK(!own.sensor || message->sensor->range() == own.number);
    std::printf("%ld %ld\n", own.number, message.time());
  }
  std::printf("private copies %lu\n", subscriber.stats().private_copies);
}

}  // namespace

int main(int argc, char** argv) {
  const auto number = [&](int index, long usual) {
    return index < argc ? std::stol(argv[index]) : usual;
  };
  if (argv[1] == std::string("take")) {
    take(argv[2], number(3, 1));
    return 0;
  }
  if (argv[1] == std::string("save")) {
    const Reading own = reading(number(3, 0), number(4, 3));
    ok(hpvm::save(hpvm_do_snapshot(&own), argv[2]));
    return 0;
  }
  hpvm::PublisherOptions options;
  options.keep_last = static_cast<std::size_t>(number(7, 0));
  auto publisher = ok(hpvm::Publisher<Reading>::open(argv[2], options));
  ok(publisher.wait_for_subscribers(static_cast<std::size_t>(number(8, 1)), soon));
  for (long index = 0; index < number(4, 1); ++index) {
    std::this_thread::sleep_for(std::chrono::milliseconds(index == 0 ? 0 : number(6, 0)));
    const Reading own = reading(number(3, 0) + index, number(5, 3));
    ok(publisher.publish(&own, soon));
  }
  if (options.keep_last > 0) {
    std::fputs("published\n", stderr);
    std::getchar();
  }
}
