// Views of a small message, which take no mutex, overlap in any way and are guarded like any other.
// no sanitizer
// glibc's malloc
#include <cstring>
#include <thread>
#include <vector>

#include "check.hpp"

struct Message {
  std::vector<int> numbers{1, 2, 3};
};

// A snapshot in the program's own memory.
struct Bytes {
  alignas(8) char bytes[1024] = {};

  explicit Bytes(const hpvm::Snapshot<Message>& snapshot) {
    CHECK(snapshot.buf->total_size() <= sizeof bytes);
    std::memcpy(bytes, snapshot.buf, snapshot.buf->total_size());
  }
  HpvmBuf* buf() { return reinterpret_cast<HpvmBuf*>(bytes); }
  hpvm::View<Message> open() { return test::ok(hpvm::open<Message>(bytes, sizeof bytes)); }
};

static void each_view_is_guarded_until_it_ends(const hpvm::Snapshot<Message>& snapshot) {
  const char* const freed = "a container in a view cannot grow";
  Bytes own(snapshot);
  for (const int first_to_end : {0, 1}) {
    hpvm::View<Message> views[2] = {own.open(), {}};
    test::aborts_with(freed, [&] { views[0]->numbers.push_back(4); });
    views[1] = own.open();
    views[first_to_end] = {};
    test::aborts_with(freed, [&] { views[1 - first_to_end]->numbers.push_back(4); });
    views[1 - first_to_end] = {};
    CHECK(test::same_bytes(own.buf(), snapshot.buf));
  }
  // The tracked heap names what it is given, which is now the program's own memory again.
  test::aborts_with(freed, [&] {
    const auto view = own.open();
    hpvm_free(view->numbers.data());
  });
  int* const former = own.open()->numbers.data();
  test::aborts_with("is not on the tracked heap: either a double free", [&] { hpvm_free(former); });
}

static void a_view_of_one_can_be_taken_again(const hpvm::Snapshot<Message>& snapshot) {
  Bytes own(snapshot);
  const auto view = own.open();
  CHECK(test::same_bytes(hpvm_do_snapshot(view.get()).buf, snapshot.buf));
}

static void threads_open_and_view_one_at_once(const hpvm::Snapshot<Message>& expected) {
  const Message message;
  const auto shared = hpvm_do_snapshot(&message);
  const auto size = shared.buf->total_size();
  std::thread threads[4];
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int round = 0; round < 20000; ++round) {
        CHECK(shared.view()->numbers == message.numbers);
        CHECK(test::ok(hpvm::open<Message>(shared.buf, size))->numbers == message.numbers);
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  CHECK(test::same_bytes(shared.buf, expected.buf));
}

int main() {
  const Message message;
  const auto snapshot = hpvm_do_snapshot(&message);
  each_view_is_guarded_until_it_ends(snapshot);
  a_view_of_one_can_be_taken_again(snapshot);
  threads_open_and_view_one_at_once(snapshot);
}
