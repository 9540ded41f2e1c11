// domains BUNDLE API: messages on devices, and how often they are copied.
#include "support.hpp"

#include <atomic>
#include <set>
#include <thread>

HPVM_KERNEL void add(HpvmBuf* from, HpvmBuf* to) {
  const Note& input = *use_on_device<const Note>(from);
  Note& output = *use_on_device<Note>(to);
  output.values[hpvm::global_id()] = input.values[hpvm::global_id()];
  if (hpvm::global_id() == 0) {
    output.number = input.number + 100;
  }
}

namespace {

struct Place {
  hpvm::Device device;
  hpvm::DeviceProgram program;

  Place(const char* bundle, const char* api)
      : device(ok(hpvm::Device::open(api))), program(ok(device.load_file(bundle))) {}

  Subscriber<Note> subscribe(const char* name, const hpvm::Allocator& allocator = {}) const {
    return ok(Subscriber<Note>::open(name, {64, WhenFull::hold_back, device, allocator}));
  }

  // A kernel follows the message's pointers.
  bool reads(const hpvm::Message<Note>& message, long number) const {
    const Note blank{0, "", {0, 0, 0}};
    auto copy = hpvm_do_snapshot(&blank);
    ok(program.launch("add", 3, message, copy));
    return copy.view()->number == number + 100 && copy.view()->values == note(0).values;
  }
};

const void* where(const hpvm::Message<Note>& message) {
  return message.handle() != nullptr ? static_cast<const void*>(message.handle()) : message.get();
}

// Three subscribers in each domain take each message at once. `places` has null for the host.
template <class Publish>
void race(const char* name, const std::vector<const Place*>& places, Publisher<Note>& publisher,
          Publish publish) {
  constexpr long count = 20;
  std::vector<Subscriber<Note>> subscribers;
  for (std::size_t index = 0; index < 3 * places.size(); ++index) {
    const Place* place = places[index / 3];
    subscribers.push_back(place != nullptr ? place->subscribe(name)
                                           : ok(Subscriber<Note>::open(name)));
  }
  for (long number = 0; number < count; ++number) {
    publish(number);
    std::vector<hpvm::Message<Note>> messages(subscribers.size());
    std::vector<std::thread> threads(subscribers.size());
    std::atomic<std::size_t> ready{0};
    for (std::size_t index = 0; index < threads.size(); ++index) {
      threads[index] = std::thread([&, index] {
        for (++ready; ready < threads.size();) {
          std::this_thread::yield();
        }
        messages[index] = ok(subscribers[index].take(now));
      });
    }
    for (std::size_t index = 0; index < threads.size(); ++index) {
      threads[index].join();
      CHECK(where(messages[index]) == where(messages[index / 3 * 3]));
    }
    for (std::size_t index = 0; index < places.size(); ++index) {
      const auto& message = messages[3 * index];
      CHECK(places[index] != nullptr ? places[index]->reads(message, number) : is(message, number));
    }
  }
  CHECK(publisher.stats().copies == count * (places.size() - 1) &&
        publisher.stats().private_copies == 0);
  CHECK(publisher.in_use() == 0);
}

void publish_from(const Place& place, Publisher<Note>& publisher, long number) {
  const Note own = note(number);
  ok(publisher.publish(ok(place.device.upload(hpvm_do_snapshot(&own)))));
}

void n_domains_take_one_copy_fewer(const std::vector<const Place*>& places) {
  auto host = ok(Publisher<Note>::open("from-host"));
  race("from-host", places, host, [&](long number) { send(host, number); });
  auto device = ok(Publisher<Note>::open("from-device", {{}, places[0]->device}));
  race("from-device", places, device,
       [&](long number) { publish_from(*places[0], device, number); });
}

void a_message_stays_on_its_device(const Place& place) {
  auto source = ok(Publisher<Note>::open("input"));
  auto input = place.subscribe("input");
  auto publisher =
      ok(Publisher<Note>::open("resident", {hpvm::Allocator::preallocated(1 << 16), place.device}));
  auto subscriber = place.subscribe("resident");
  const Note shape = note(0);
  ok(publisher.set_prototype(&shape));
  const void* first = nullptr;
  for (long number = 0; number < 40; ++number) {
    send(source, number);
    auto loan = ok(publisher.borrow());
    first = number == 0 ? loan.handle() : first;
    ok(place.program.launch("add", 3, ok(input.take(now)), loan));
    ok(publisher.publish(std::move(loan)));
    const auto message = ok(subscriber.take(now));
    CHECK(message.handle() == first && message.get() == nullptr &&
          place.reads(message, number + 100));
  }
  CHECK(publisher.stats().copies == 0 && publisher.stats().published == 40);

  publish_from(place, publisher, 7);
  publisher = {};
  const auto last = ok(hpvm::download(ok(subscriber.take(now))));
  CHECK(last.view()->number == 7);
}

void a_subscribers_full_pool_leaves_the_message_waiting(const Place& place) {
  auto publisher = ok(Publisher<Note>::open("tight"));
  auto subscriber = place.subscribe("tight", hpvm::Allocator::preallocated(4096));
  send(publisher, 0);
  send(publisher, 1);
  send(publisher, 2, 5000);
  auto held = ok(subscriber.take(now));
  CHECK(fails(subscriber.take(now), ErrorCode::pool_full, "the pool is full"));
  held = {};
  CHECK(place.reads(ok(subscriber.take(now)), 1) && subscriber.dropped() == 0);
  CHECK(fails(subscriber.take(now), ErrorCode::too_large, "its allocator has 4096"));
  CHECK(subscriber.dropped() == 1 && publisher.in_use() == 0);
}

bool is_reversed = false;

struct Reversible {
  bool operator()(int left, int right) const { return is_reversed ? right < left : left < right; }
};

void a_device_gets_keys_in_this_processes_order_or_not_at_all(const Place& place) {
  using Set = std::set<int, Reversible>;
  const Set set{1, 2, 3};
  const auto snapshot = hpvm_do_snapshot(&set);
  auto subscriber = ok(Subscriber<Set>::open("reversed", {4, WhenFull::hold_back, place.device}));
  auto publisher = ok(Publisher<Set>::open("reversed"));
  ok(publisher.publish(&set));
  ok(place.device.upload(snapshot));

  is_reversed = true;
  CHECK(fails(place.device.upload(snapshot), ErrorCode::unsupported, "another process's order"));
  ok(place.device.upload(snapshot.view()));
  const auto downloaded = ok(hpvm::download(ok(subscriber.take(now))));
  CHECK(test::same_bytes(downloaded.buf, snapshot.buf) && *snapshot.view()->begin() == 3);
}

void a_devices_kept_message_waits_for_room_in_a_late_subscribers_pool(const Place& place) {
  auto publisher = ok(Publisher<Note>::open("kept", {{}, place.device, false, false, false, 2}));
  for (long number = 0; number < 3; ++number) {
    publish_from(place, publisher, number);
  }
  auto host = ok(Subscriber<Note>::open("kept"));
  auto same = place.subscribe("kept", hpvm::Allocator::preallocated(4096));
  auto first = ok(same.take(now));
  CHECK(is(ok(host.take(now)), 1) && place.reads(first, 1));
  CHECK(fails(same.take(now), ErrorCode::pool_full, "the pool is full"));
  for (long number = 3; number < 8; ++number) {
    publish_from(place, publisher, number);
  }
  first = {};
  CHECK(place.reads(ok(same.take(now)), 2) && same.dropped() == 0);
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const std::string abroad = "abroad." + std::to_string(getpid());
  // No driver is loaded before this fork.
  const pid_t reader =
      start([&] { CHECK(is(ok(ok(Subscriber<Note>::open(abroad)).take(soon)), 1)); });
  const Place place(argv[1], argv[2]);
  {
    auto publisher = ok(Publisher<Note>::open(abroad, {{}, place.device}));
    ok(publisher.wait_for_subscribers(1, soon));
    auto same = place.subscribe(abroad.c_str());
    auto host = ok(Subscriber<Note>::open(abroad));
    publish_from(place, publisher, 1);
    CHECK(end_of(reader) == 0 && place.reads(ok(same.take(now)), 1) && is(ok(host.take(now)), 1));
    CHECK(publisher.stats().copies == 1);
  }

  n_domains_take_one_copy_fewer({&place, nullptr});
  // Each opening of an OpenCL device has a context of its own.
  if (std::strcmp(argv[2], "opencl") == 0) {
    const Place other(argv[1], argv[2]);
    n_domains_take_one_copy_fewer({&place, &other, nullptr});
  }
  a_message_stays_on_its_device(place);
  a_device_gets_keys_in_this_processes_order_or_not_at_all(place);
  a_subscribers_full_pool_leaves_the_message_waiting(place);
  a_devices_kept_message_waits_for_room_in_a_late_subscribers_pool(place);
}
