// A topic's endpoints change their type one at a time, while messages flow.
#include "support.hpp"

#include "../migrate/versions.hpp"

namespace {

template <class T>
Subscriber<T> migrating(const char* name, const hpvm::Domain& domain = {}) {
  hpvm::SubscriberOptions options;
  options.migrate = true;
  options.domain = domain;
  return ok(Subscriber<T>::open(name, options));
}

template <class T>
void publish(Publisher<T>& publisher, const T& message) {
  ok(publisher.publish(&message, soon));
}

void subscribers_follow_their_publishers() {
  auto old_reader = migrating<v1::Scan>("scans");
  auto new_reader = migrating<v2::Scan>("scans");
  auto old_writer = ok(Publisher<v1::Scan>::open("scans"));
  publish(old_writer, old_scan(1));
  // The new publisher is another process, and overlaps with the old one.
  CHECK(end_of(start([] {
          auto new_writer = ok(Publisher<v2::Scan>::open("scans"));
          publish(new_writer, new_scan(2));
          v2::Scan unfit = new_scan(3);
          unfit.number = 1L << 40;
          publish(new_writer, unfit);
        })) == 0);
  publish(old_writer, old_scan(4));

  const auto own = ok(old_reader.take(now));
  const auto converted = ok(new_reader.take(now));
  CHECK(is(*own, 1) && hpvm::changes(own).empty());
  CHECK(is(*converted, 1) && !hpvm::changes(converted).empty());
  CHECK(is(*std::unique_ptr<v2::Scan>(ok(hpvm::restore(converted))), 1));
  CHECK(is(*ok(old_reader.take(now)), 2) && is(*ok(new_reader.take(now)), 2, false));
  CHECK(fails(old_reader.take(now), ErrorCode::wrong_type, "1099511627776"));
  CHECK(ok(new_reader.take(now))->number == 1L << 40);
  CHECK(is(*ok(old_reader.take(now)), 4) && is(*ok(new_reader.take(now)), 4));
}

void a_subscriber_without_the_option_gets_only_its_own_type() {
  auto writer = ok(Publisher<v1::Scan>::open("strict"));
  CHECK(fails(Subscriber<v2::Scan>::open("strict"), ErrorCode::wrong_type, "migrate"));
  CHECK(fails(Publisher<v2::Scan>::open("strict"), ErrorCode::wrong_type, "migrate"));
  hpvm::PublisherOptions insisting;
  insisting.migrate = true;
  {
    const auto strict = ok(Subscriber<v1::Scan>::open("strict"));
    CHECK(
        fails(Publisher<v2::Scan>::open("strict", insisting), ErrorCode::wrong_type, "subscriber"));
  }
  const auto other = ok(Publisher<v2::Scan>::open("strict", insisting));
  CHECK(fails(Subscriber<v1::Scan>::open("strict"), ErrorCode::wrong_type, "migrate"));
  CHECK(fails(Publisher<Note>::open("strict", insisting), ErrorCode::wrong_type, "Note"));
  hpvm::SubscriberOptions options;
  options.migrate = true;
  CHECK(fails(Subscriber<Note>::open("strict", options), ErrorCode::wrong_type, "Note"));
}

void a_device_gets_the_converted_message(const hpvm::Device& device) {
  auto writer = ok(Publisher<v1::Scan>::open("device"));
  auto reader = migrating<v2::Scan>("device", device);
  auto forward = ok(Publisher<v2::Scan>::open("back", {{}, device}));
  auto host = migrating<v1::Scan>("back");
  publish(writer, old_scan(5));
  const auto message = ok(reader.take(now));
  CHECK(message.handle() != nullptr);
  const v2::Scan own = new_scan(6);
  ok(forward.publish(ok(device.upload(hpvm_do_snapshot(&own)))));
  CHECK(is(*ok(host.take(now)), 6));
}

}  // namespace

int main() {
  subscribers_follow_their_publishers();
  a_subscriber_without_the_option_gets_only_its_own_type();
  a_device_gets_the_converted_message(ok(hpvm::Device::open("opencl")));
}
