// Each kind of allocator, to its limits.
#include "support.hpp"

#include <set>

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's own names, under which it can be wrapped.
extern "C" void* __libc_malloc(std::size_t size);
extern "C" void* __libc_realloc(void* ptr, std::size_t size);
// NOLINTEND(bugprone-reserved-identifier)

static long allocations = 0;
extern "C" void* malloc(std::size_t size) noexcept { return ++allocations, __libc_malloc(size); }
extern "C" void* realloc(void* ptr, std::size_t size) noexcept {
  return ++allocations, __libc_realloc(ptr, size);
}

using hpvm::Allocator;

struct alignas(1024) Page {
  int number;
};

struct Book {
  std::vector<Page> pages;
  std::vector<std::string> lines;
};

struct Titled {
  std::vector<Page> pages;
  const char* title;
};

namespace {

constexpr std::size_t mebibyte = 1 << 20;

void a_preallocated_one_takes_nothing_after_its_first_message() {
  auto publisher = ok(Publisher<Note>::open("static", {Allocator::preallocated(mebibyte)}));
  auto subscriber = ok(Subscriber<Note>::open("static", {4}));
  Note own = note(0, 10'000);
  ok(publisher.set_prototype(&own));
  const auto round = [&](std::size_t count) {
    own.values.resize(count);
    auto loan = ok(publisher.borrow());
    CHECK(publisher.publish(&own) && publisher.publish(std::move(loan)));
    const auto message = ok(subscriber.take(now));
    CHECK(message->text == own.text);
  };
  round(10'000);
  const std::uint64_t bytes = publisher.stats().shared_bytes;
  const long before = allocations;
  for (std::size_t count = 0; count < 2000; ++count) {
    round(count * 37 % 10'000);
  }
  CHECK(allocations == before && publisher.stats().shared_bytes == bytes && bytes < 2 * mebibyte);
}

void a_full_pool_is_an_error_until_a_message_is_released() {
  for (const Allocator& allocator :
       {Allocator::preallocated(mebibyte), Allocator::dynamic(mebibyte)}) {
    auto publisher = ok(Publisher<Note>::open("full", {allocator}));
    auto subscriber = ok(Subscriber<Note>::open("full"));
    const Note third = note(0, 80'000);
    const Note all = note(0, mebibyte / 4);
    send(publisher, 0, 250'000);
    CHECK(is(ok(subscriber.take(now)), 0, 250'000));
    CHECK(fails(publisher.publish(&all), ErrorCode::too_large, "its allocator has 1048576"));
    for (long number = 0; number < 3; ++number) {
      send(publisher, number, 80'000);
    }
    auto held = ok(subscriber.take(now));
    CHECK(fails(publisher.publish(&third), ErrorCode::pool_full, "enlarge the allocator"));
    held = {};
    CHECK(publisher.publish(&third) && is(ok(subscriber.take(now)), 1, 80'000));
  }

  auto publisher = ok(Publisher<Note>::open("full", {Allocator::preallocated(mebibyte, 1)}));
  const auto only = ok(publisher.borrow());
  CHECK(fails(publisher.borrow(), ErrorCode::pool_full, "max_messages"));
  CHECK(fails(Publisher<Note>::open("full", {Allocator::preallocated(mebibyte << 23)}),
              ErrorCode::pool_full, "shared memory is full"));
  CHECK(fails(Publisher<Note>::open("full", {Allocator::preallocated(0)}),
              ErrorCode::invalid_argument, "0 bytes"));
  CHECK(publisher.stats().publishers == 1);
}

void a_dynamic_one_grows_while_its_messages_are_held() {
  auto publisher = ok(Publisher<Note>::open("dynamic"));
  auto subscriber = ok(Subscriber<Note>::open("dynamic"));
  std::vector<hpvm::Message<Note>> held;
  const auto count_of = [](long number) { return static_cast<std::size_t>(number * number); };
  for (long number = 0; number < 200; ++number) {
    send(publisher, number, count_of(number));
    held.push_back(ok(subscriber.take(now)));
  }
  for (long number = 0; number < 200; ++number) {
    CHECK(is(held[static_cast<std::size_t>(number)], number, count_of(number)));
  }
  const std::uint64_t peak = publisher.stats().shared_bytes;
  held.clear();
  CHECK(publisher.in_use() == 0 && publisher.stats().shared_bytes < peak / 3 * 2);
  CHECK(publisher.stats().private_copies == 0);
  for (long number = 0; number < 1000; ++number) {
    send(publisher, number);
  }
  CHECK(publisher.stats().shared_bytes < mebibyte);
}

void a_dynamic_one_shrinks_under_loans_too() {
  auto publisher = ok(Publisher<Note>::open("lent"));
  send(publisher, 0, mebibyte);
  for (int round = 0; round < 1000; ++round) {
    ok(publisher.publish(ok(publisher.borrow())));
  }
  CHECK(publisher.stats().shared_bytes < mebibyte);
}

// A loan's header stays in the gap before the next message.
void a_freed_message_is_not_taken_for_the_one_after_it() {
  auto publisher = ok(Publisher<Titled>::open("gaps"));
  auto subscriber = ok(Subscriber<Titled>::open("gaps"));
  const Titled own{std::vector<Page>(2), "title"};
  ok(publisher.set_prototype(&own));
  ok(publisher.borrow());
  ok(publisher.publish(&own));
  ok(publisher.publish(ok(subscriber.take(now)).get()));
  CHECK(std::string(ok(subscriber.take(now))->title) == "title");
}

void upkeep_takes_nothing_while_a_closed_publishers_message_is_held() {
  auto subscriber = ok(Subscriber<Note>::open("orphan"));
  auto publisher = ok(Publisher<Note>::open("orphan"));
  send(publisher, 0);
  const auto held = ok(subscriber.take(now));
  publisher = {};
  const long before = allocations;
  CHECK(!subscriber.take(std::chrono::milliseconds(150)) && allocations == before);
}

void an_aligned_message_needs_room_only_once() {
  auto publisher = ok(Publisher<Book>::open("aligned", {Allocator::preallocated(mebibyte)}));
  const Book book{std::vector<Page>(900), {}};
  CHECK(publisher.publish(&book) && publisher.publish(&book));
}

void locking_all_memory_does_not_fill_the_tables() {
  CHECK(end_of(start([] {
          CHECK(mlockall(MCL_FUTURE) == 0);
          const auto opened = Subscriber<Note>::open("locked");
          CHECK(opened ? opened->stats().shared_bytes < mebibyte
                       : fails(opened, ErrorCode::pool_full, "locked memory"));
        })) == 0);
}

void a_message_is_the_snapshot_however_it_has_grown() {
  hpvm::set_threads(2);
  auto publisher = ok(Publisher<Book>::open("books"));
  auto subscriber = ok(Subscriber<Book>::open("books"));
  const Book book{{{1}, {2}}, std::vector<std::string>(100'000, std::string(40, 'x'))};
  for (int round = 0; round < 2; ++round) {
    ok(publisher.publish(&book));
    const auto message = ok(subscriber.take(now));
    CHECK(test::is_aligned(message->pages.data(), 1024) && message->lines == book.lines);
    CHECK(test::same_bytes(hpvm_do_snapshot(message.get()).buf, hpvm_do_snapshot(&book).buf));
  }
  hpvm::set_threads(1);
}

void a_loan_cannot_grow() {
  test::aborts_with("cannot grow", [] {
    auto notes = ok(Publisher<Note>::open("loans/grown"));
    const Note own = note(0);
    ok(notes.set_prototype(&own));
    ok(notes.borrow())->values.push_back(1);
  });
  // Whoever comes next clears up after that one.
  ok(Subscriber<Book>::open("loans/grown"));
}

struct Slots {
  static constexpr std::size_t size = 4096;
  std::set<std::size_t> free = {0, size};
  bool forgets = false;

  std::size_t allocate(std::size_t needed, std::size_t /*alignment*/) {
    if (needed > size || free.empty()) {
      return Allocator::no_room;
    }
    return forgets ? *free.rbegin() : free.extract(*free.rbegin()).value();
  }
  void deallocate(std::size_t offset, std::size_t /*size*/) { CHECK(free.insert(offset).second); }
  bool resize(std::size_t /*offset*/, std::size_t /*size*/, std::size_t needed) const {
    return needed <= size;
  }
};

// It cannot resize, and never reuses anything.
struct Bump {
  std::size_t used = 0;

  std::size_t allocate(std::size_t size, std::size_t /*alignment*/) {
    return std::exchange(used, used + size);
  }
  void deallocate(std::size_t /*offset*/, std::size_t /*size*/) {}
};

// It cannot resize, and has one block at a time.
struct Single {
  bool is_taken = false;
  int blocks = 0;

  std::size_t allocate(std::size_t size, std::size_t /*alignment*/) {
    if (size > 4 * mebibyte || std::exchange(is_taken, true)) {
      return Allocator::no_room;
    }
    ++blocks;
    return 0;
  }
  void deallocate(std::size_t /*offset*/, std::size_t /*size*/) { is_taken = false; }
};

void a_message_that_cannot_grow_starts_anew_only_a_few_times() {
  Single single;
  auto publisher = ok(Publisher<Book>::open("single", {Allocator::custom(single, 4 * mebibyte)}));
  const Book book{{}, std::vector<std::string>(3000, std::string(1200, 'x'))};
  CHECK(publisher.publish(&book) && single.blocks < 20);
}

void the_users_own_places_the_messages_and_is_checked() {
  Slots slots;
  Bump bump;
  auto subscriber = ok(Subscriber<Note>::open("custom"));
  auto publisher = ok(Publisher<Note>::open("custom", {Allocator::custom(slots, 2 * Slots::size)}));
  send(publisher, 0, 500);
  send(publisher, 1, 700);
  const Note own = note(2);
  CHECK(fails(publisher.publish(&own), ErrorCode::pool_full, "the pool is full"));
  {
    const auto first = ok(subscriber.take(now));
    const auto second = ok(subscriber.take(now));
    CHECK(is(first, 0, 500) && is(second, 1, 700));
    CHECK(reinterpret_cast<const char*>(first.get()) -
              reinterpret_cast<const char*>(second.get()) ==
          4096);
  }
  CHECK(publisher.in_use() == 0 && slots.free.size() == 2);
  slots.forgets = true;
  send(publisher, 2);
  CHECK(fails(publisher.publish(&own), ErrorCode::invalid_argument, "which are in use"));
  CHECK(is(ok(subscriber.take(now)), 2));

  publisher = ok(Publisher<Note>::open("custom", {Allocator::custom(bump, mebibyte)}));
  send(publisher, 3, 5000);
  CHECK(is(ok(subscriber.take(now)), 3, 5000) && bump.used > 20'000);
}

}  // namespace

int main() {
  a_preallocated_one_takes_nothing_after_its_first_message();
  a_full_pool_is_an_error_until_a_message_is_released();
  a_dynamic_one_grows_while_its_messages_are_held();
  a_message_is_the_snapshot_however_it_has_grown();
  a_dynamic_one_shrinks_under_loans_too();
  a_freed_message_is_not_taken_for_the_one_after_it();
  upkeep_takes_nothing_while_a_closed_publishers_message_is_held();
  an_aligned_message_needs_room_only_once();
  locking_all_memory_does_not_fill_the_tables();
  a_loan_cannot_grow();
  a_message_that_cannot_grow_starts_anew_only_a_few_times();
  the_users_own_places_the_messages_and_is_checked();
}
