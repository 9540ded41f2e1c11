// A refusal names its cause, and open leaves what it accepts as it found it.
// warns: `Shelf.count` points to memory
#include <string>
#include <thread>
#include <vector>

#include "check.hpp"

using hpvm::ErrorCode;

struct Item {
  std::string name;
};
struct Shelf {
  std::vector<Item> items;
  const int* count = nullptr;
  Item* end = nullptr;
  Item* last = nullptr;
};

alignas(64) static char bytes[4096];
static hpvm_dc_header& header = reinterpret_cast<HpvmBuf*>(bytes)->detail;

static std::size_t place(const Shelf& shelf, hpvm::Untracked untracked = hpvm::Untracked::error) {
  const auto snapshot = test::ok(hpvm::try_snapshot(&shelf, {untracked}));
  std::memcpy(bytes, snapshot.buf, snapshot.buf->total_size());
  return snapshot.buf->total_size();
}

static void causes(Shelf shelf) {
  const std::size_t size = place(shelf);
  const auto fails = [&](ErrorCode code, const char* text) {
    const bool result = test::fails(hpvm::open<Shelf>(bytes, size), code, text);
    return place(shelf) > 0 && result;
  };
  for (std::size_t length = 1; length < size; ++length) {
    CHECK(test::fails(hpvm::open<Shelf>(bytes, length), ErrorCode::truncated, "truncated"));
  }
  CHECK(test::fails(hpvm::open<Shelf>(nullptr, size), ErrorCode::not_a_snapshot, "not a snapshot"));
  CHECK(test::fails(hpvm::open<Item>(bytes, size), ErrorCode::wrong_type,
                    "holds `Shelf`, not this program's `Item`"));
  CHECK(test::fails(hpvm::open<Shelf>(bytes, size, {size - 1}), ErrorCode::too_large, "max_size"));
  bytes[1] = 'h';
  CHECK(fails(ErrorCode::not_a_snapshot, "not a snapshot"));
  header.version = 2;
  CHECK(fails(ErrorCode::incompatible, "newer format"));
  header.pointer_size = 4;
  CHECK(fails(ErrorCode::incompatible, "pointer width is 32 bits"));
  header.byte_order = 2;
  CHECK(fails(ErrorCode::incompatible, "byte order is big-endian"));
  header.fingerprint ^= 1;
  CHECK(fails(ErrorCode::damaged, "fingerprint"));
  bytes[size - 16 - header.schema_size / 2] ^= 1;
  CHECK(fails(ErrorCode::damaged, "schema"));
  std::memmove(bytes + 4, bytes, size);
  CHECK(test::fails(hpvm::open<Shelf>(bytes + 4, size), ErrorCode::misaligned, "aligned to 8"));

  // Only a field that says it is an end may point past objects that hold pointers.
  shelf.end = shelf.items.data() + 1;
  CHECK(hpvm::open<Shelf>(bytes, place(shelf)));
  shelf.last = shelf.end;
  CHECK(test::fails(hpvm::open<Shelf>(bytes, place(shelf)), ErrorCode::damaged, "`Shelf.last`"));
  CHECK(hpvm::open<Shelf>(bytes, place(shelf), {0, true}));

  const int count = 1;
  shelf.count = &count;
  const std::size_t kept = place(shelf, hpvm::Untracked::keep);
  CHECK(test::fails(hpvm::open<Shelf>(bytes, kept, {0, true}), ErrorCode::untracked_pointer,
                    "untracked"));
  header.untracked = 0;
  CHECK(
      test::fails(hpvm::open<Shelf>(bytes, kept, {0, true}), ErrorCode::damaged, "`Shelf.count`"));
}

static void views(const Shelf& shelf) {
  const auto snapshot = hpvm_do_snapshot(&shelf);
  const std::size_t size = place(shelf);
  {
    hpvm::View<Shelf> outer = test::ok(hpvm::open<Shelf>(bytes, sizeof bytes));
    const auto read = [&] {
      for (int round = 0; round < 200; ++round) {
        CHECK(test::ok(hpvm::open<const Shelf>(bytes, size))->items[0].name == "only");
      }
    };
    std::thread other(read);
    read();
    other.join();
    hpvm::View<Shelf> moved;
    moved = std::move(outer);
    CHECK((*moved).items[0].name == "only" && moved.get() == &*moved);
  }
  CHECK(std::memcmp(bytes, snapshot.buf, size) == 0);
}

int main() {
  causes({{{"only"}}});
  views({{{"only"}}});
}
