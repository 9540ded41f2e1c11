// Plain bytes and integers raise no alarm, and nor does what is marked as plain.
// flags: -fPIE
// flags: -no-pie -Wno-unused-command-line-argument
#include <cstdint>
#include <functional>
#include <new>
#include <string>
#include <type_traits>
#include <vector>

#include "check.hpp"

template <class T>
struct Maybe {
  bool is_full;
  alignas(T) unsigned char bytes[sizeof(T)];
};

template <class T>
struct Queue {
  T first;
  alignas(64) char padding[64];
};

struct Header {
  std::uint32_t size, kind;
};

// Each field has the bits of an address, as stale memory and hashes may.
struct Stale {
  char name[32];
  alignas(16) unsigned char pixels[64];
  alignas(8) char packet[16];
  Maybe<double> number;
  Queue<int*> queue;
  std::size_t hash;
  std::uintptr_t id HPVM_PLAIN;
  std::vector<std::intptr_t> ids HPVM_PLAIN;
  Maybe<std::string> never_used HPVM_PLAIN;
  void* context HPVM_PLAIN;
};

struct Numbers {
  std::uintptr_t small;
  std::size_t count;
  std::size_t offset;
  std::vector<std::uint64_t> times;
};

// The pointer shows where the objects are.
struct SmallVector {
  std::string* items HPVM_COUNT(size);
  int size;
  alignas(std::string) char room[2 * sizeof(std::string)];
};

struct Pool {
  struct Entry {
    const char* name;
  };
  alignas(Entry) char room[4 * sizeof(Entry)];
};

struct Users {
  Pool pool;
  Pool::Entry* first;
};

void fill(void* place, std::size_t size, const void* address) {
  static void* (*volatile const copy)(void*, const void*, std::size_t) = std::memcpy;
  for (std::size_t at = 0; at + sizeof address <= size; at += sizeof address) {
    copy(static_cast<char*>(place) + at, static_cast<const void*>(&address), sizeof address);
  }
}

int main() {
  const hpvm::Options strict{hpvm::Untracked::error};
  const std::string text(40, 't');

  Stale stale{};
  fill(stale.name, sizeof stale.name, &text);
  fill(stale.pixels, sizeof stale.pixels, &text);
  fill(stale.packet, sizeof stale.packet, &text);
  fill(stale.number.bytes, sizeof stale.number.bytes, &text);
  fill(stale.queue.padding, sizeof stale.queue.padding, &text);
  fill(stale.never_used.bytes, sizeof stale.never_used.bytes, &text);
  new (stale.packet) Header{16, 1};
  stale.hash = std::hash<const void*>()(&text);
  stale.id = reinterpret_cast<std::uintptr_t>(&text);
  stale.ids = {reinterpret_cast<std::intptr_t>(&text)};
  stale.context = new (hpvm_malloc(8)) const char*("literal");
  test::ok(hpvm::try_snapshot(&stale, strict));
  hpvm_free(stale.context);

  Numbers numbers{0x401000, 0, 0x401000, {1790000000000, 1790000000000000, ~0UL}};
  numbers.count = reinterpret_cast<std::uintptr_t>(&text.back()) -
                  reinterpret_cast<std::uintptr_t>(text.data());
  CHECK(reinterpret_cast<char*>(reinterpret_cast<std::uintptr_t>(&text) + numbers.offset) !=
        nullptr);
  test::ok(hpvm::try_snapshot(&numbers, strict));

  SmallVector small{};
  small.items = new (small.room) std::string(text);
  small.size = 1;
  fill(small.room + sizeof(std::string), sizeof(std::string), &text);
  const auto snapshot = test::ok(hpvm::try_snapshot(&small, strict));
  small.items->~basic_string();
  CHECK(snapshot.view()->items[0] == text);

  Users users{};
  users.first = new (users.pool.room) Pool::Entry{"literal"};
  test::ok(hpvm::try_snapshot(&users, strict));
}
