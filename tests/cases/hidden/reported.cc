// An object or an address in plain data is reported by its field, however it was put there.
// warns: suspect field: `Tagged.bits` holds an address
// build warns: DC023
// no leak check
#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <new>
#include <string>
#include <vector>

#include "check.hpp"

struct Node {
  long key;
};

const std::string text(40, 't');
Node node{7};

template <class T>
struct Maybe {
  bool is_full = false;
  alignas(T) unsigned char bytes[sizeof(T)] = {};
};

// Nothing in this file builds an object in these, as if a library did.
struct Shelf {
  std::vector<Maybe<Maybe<std::string>>> nested;
};

class Opaque {
 public:
  ~Opaque() {}
  alignas(8) unsigned char state[48] = {};
};

struct Slots {
  std::array<std::byte, 64> room;
  void* slot(int index) { return room.data() + (32 * index); }
};

struct Wrapped {
  struct Room {
    long words[4];
  } room;
  union {
    alignas(8) char bytes[8];
    double number;
  };
};

struct Arena {
  std::vector<char> buffer;
};

struct Journal {
  int used;
  char entries[37];
};

struct Tagged {
  std::uintptr_t bits;
};

class Packed {
 public:
  explicit Packed(Node* target) : word_(encode(target)) {}

 private:
  static unsigned long encode(Node* target) {
    const auto address = reinterpret_cast<unsigned long>(target);
    return address | 0xBEEFUL << 48;
  }
  unsigned long word_;
};

struct Handles {
  std::map<int, unsigned long> by_id;
  std::atomic<long> head;
};

Node* decode(unsigned long handle) { return reinterpret_cast<Node*>(handle & ~3UL); }

struct Near {
  long before;
  int distance;
  long* target() { return reinterpret_cast<long*>(reinterpret_cast<char*>(this) + distance); }
};

struct Label {
  long distance;
  const char* text() const { return reinterpret_cast<const char*>(this) + distance; }
};

struct Buffers {
  std::unique_ptr<char[]> owned;
  void* counted HPVM_COUNT(size);
  int size;
};

struct Bits {
  std::uint64_t tag : 3, address : 61;
};

struct Machine {
  long stack[2], globals[2];
};

struct Frames {
  long* stack HPVM_COUNT(2) HPVM_OWNS(free);
  long* globals HPVM_COUNT(2) HPVM_OWNS(free);
  std::vector<std::pair<int, std::unique_ptr<struct Frame>>> frames;
};

struct Frame {
  long* sp;
};

struct Callback {
  void* user_data;
};

struct Named {
  long id;
  const char* name;
};

struct Counter {
  std::size_t count;
  Node* where;
};

template <>
void hpvm_snapshot_custom<Counter>(HpvmBuf& buf, Counter* dst_obj, Counter* original_obj) {
  buf.copy(*std::launder(reinterpret_cast<Node**>(&dst_obj->count)), original_obj->where);
}

template <class T>
bool is_suspect(const T& object, const char* message) {
  return test::fails(hpvm::try_snapshot(&object, {hpvm::Untracked::error}),
                     hpvm::ErrorCode::untracked_pointer, message);
}

// Writes a pointer's bits in a way that says nothing of the field.
void smuggle(void* place, const void* address) {
  static void* (*volatile const copy)(void*, const void*, std::size_t) = std::memcpy;
  copy(place, static_cast<const void*>(&address), sizeof address);
}

void objects_in_bytes() {
  Maybe<std::string> label;
  CHECK(hpvm::try_snapshot(&label, {hpvm::Untracked::error}));
  new (label.bytes) std::string(text);
  CHECK(is_suspect(label, ">.bytes` holds an address in plain bytes"));

  Shelf shelf{{{}, {}}};
  smuggle(shelf.nested[1].bytes + 8, &node);
  CHECK(is_suspect(shelf, "`Shelf.nested[].bytes`"));

  Opaque opaque;
  smuggle(opaque.state + 16, &node);
  CHECK(is_suspect(opaque, "`Opaque.state`"));

  Slots slots{};
  new (slots.slot(1)) std::vector<int>(3);
  CHECK(is_suspect(slots, "`Slots.room`"));

  Wrapped wrapped{};
  new (wrapped.room.words) std::string(text);
  CHECK(is_suspect(wrapped, "`Wrapped.room.words`"));
  wrapped = {};
  new (wrapped.bytes) const char*("literal");
  CHECK(is_suspect(wrapped, "`Wrapped` holds an address"));

  Arena arena{std::vector<char>(100)};
  new (&arena.buffer[32]) Named{1, "literal"};
  CHECK(is_suspect(arena, "`Arena.buffer[]`"));

  alignas(Named) char room[32] = {};
  Buffers buffers{std::make_unique<char[]>(32), room, 32};
  new (buffers.counted) Named{1, "literal"};
  CHECK(is_suspect(buffers, "`Buffers.counted[]` has an address among its bytes"));
  buffers.size = 0;
  new (buffers.owned.get()) Named{1, "literal"};
  CHECK(is_suspect(buffers, "`Buffers.owned[]`"));

  Journal journal{3, {}};
  const Node* const pointer = &node;
  std::memcpy(journal.entries + journal.used, static_cast<const void*>(&pointer), 8);
  CHECK(is_suspect(journal, "`Journal.entries`"));
}

void addresses_in_integers() {
  CHECK(is_suspect(Packed(&node), "`Packed.word_` holds an address, which means nothing"));

  Bits bits{};
  bits.address = reinterpret_cast<std::uint64_t>(&node) >> 3;
  CHECK(is_suspect(bits, "`Bits` has a bit-field `address` that holds an address"));

  Handles handles{{{1, 12}, {2, 0}}, {0}};
  CHECK(hpvm::try_snapshot(&handles, {hpvm::Untracked::error}));
  handles.head = reinterpret_cast<long>(&node);
  CHECK(is_suspect(handles, "`Handles.head`"));
  handles.head = 0;
  smuggle(&handles.by_id[2], &node);
  CHECK(decode(handles.by_id.at(2)) == &node && is_suspect(handles, "`Handles.by_id[]"));

  // It is only a warning, which comes once and leaves the snapshot fit to be stored.
  const Tagged tagged{reinterpret_cast<std::uintptr_t>(&node) | 1};
  CHECK(hpvm_do_snapshot(&tagged).buf->untracked_pointers() == 0);
  CHECK(hpvm::try_snapshot(&tagged, {hpvm::Untracked::null}));
}

int main() {
  objects_in_bytes();
  addresses_in_integers();

  std::vector<Near> near{{5, 16}, {6, -16}};
  CHECK(*near[1].target() == 5 && hpvm::try_snapshot(&near, {hpvm::Untracked::error}));
  near[1].distance = 4096;
  CHECK(is_suspect(near, "[].distance` is a distance to something that is not copied"));

  const Label label{text.data() - reinterpret_cast<const char*>(&label)};
  CHECK(label.text() == text.data() && is_suspect(label, "`Label.distance` is a distance"));

  Machine machine{};
  Frames frames{machine.stack, machine.globals, {}};
  frames.frames.emplace_back(0, new Frame{frames.stack + 2});
  CHECK(is_suspect(frames, "->sp` points to where one array ends and another starts"));

  const Callback callback{new (hpvm_malloc(sizeof(Named))) Named{1, "literal"}};
  CHECK(is_suspect(callback, "`Callback.user_data` leads to untyped bytes that hold an address"));

  CHECK(is_suspect(Counter{0, &node}, "`Counter` has a hook that copies pointers into a field"));
}
