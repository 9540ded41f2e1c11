// A block whose size happens to divide is not always an array, nor a root's end a pointer's.
// warns: `Camera.settings` points to memory that is neither
// warns: `Small.items` points into untyped bytes that hold further pointers
#include <string>

#include "check.hpp"

struct Header {
  char kind;
  int size;
};
struct Message {
  Header* header;
  char* text;
};

struct Base {
  char kind;
  short flags;
};
struct Derived {
  Base base;
  float value;
};

struct Settings {
  int value;
};
struct Camera {
  Settings* settings;
  unsigned char id[8];
};

struct Item {
  int* value;
};
struct Small {
  Item* items;
  union {
    unsigned char room[2 * sizeof(Item)];
    long alignment;
  };
};

int main() {
  test::in_new_process<Message>(
      [] {
        auto* header = static_cast<Header*>(hpvm_calloc(3, sizeof(Header)));
        const Message message{header, reinterpret_cast<char*>(header + 1)};
        std::memcpy(message.text, "hello, world", 13);
        return hpvm_do_snapshot(&message);
      },
      [](const Message& message) { CHECK(std::strcmp(message.text, "hello, world") == 0); });

  test::in_new_process<Base*>(
      [] {
        Base* base = &(::new (hpvm_calloc(1, sizeof(Derived))) Derived{{'d', 1}, 3.14159F})->base;
        return hpvm_do_snapshot(&base);
      },
      [](Base* base) { CHECK(reinterpret_cast<Derived*>(base)->value == 3.14159F); },
      test::Bytes::vary);

  test::here([] {
    struct {
      Camera camera;
      Settings settings;
    } app{{&app.settings, {}}, {1}};
    CHECK(hpvm_do_snapshot(&app.camera).buf->untracked_pointers() == 1);

    Small small{};
    small.items = ::new (small.room) Item{hpvm_new<int>(1)};
    ::new (small.room + sizeof(Item)) Item{hpvm_new<int>(2)};
    const auto snapshot = hpvm_do_snapshot(&small);
    *small.items->value = 0;
    CHECK(snapshot.buf->untracked_pointers() == 1);
    CHECK(*use_on_device<Small>(snapshot.buf)->items->value == 1);
  });
}
