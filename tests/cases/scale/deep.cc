// Depth costs no stack: these run on a thread that has 256 KiB.
// no sanitizer
#include <pthread.h>

#include <memory>

#include "check.hpp"
#include "containers.hpp"

struct Raw {
  Raw* next = nullptr;
  Raw* grow() { return next = hpvm_new<Raw>(); }
  const Raw* step() const { return next; }
};

struct Unique {
  std::unique_ptr<Unique> next;
  Unique* grow() { return (next = std::make_unique<Unique>()).get(); }
  const Unique* step() const { return next.get(); }
};

struct Nested {
  Vector<Nested> next;
  Nested* grow() { return &next.emplace_back(); }
  const Nested* step() const { return next.data(); }
};

struct Hooked {
  Vector<Hooked> next;
  Hooked* grow() { return &next.emplace_back(); }
  const Hooked* step() const { return next.data(); }
};
template <>
void hpvm_snapshot_custom<Hooked>(HpvmBuf& buf, Hooked* dst_obj, Hooked* original_obj) {
  buf.copy(dst_obj->next, original_obj->next);
}

struct Counted {
  Counted* next = nullptr;
  Counted* grow() { return next = new Counted; }
  const Counted* step() const { return next; }
};
template <>
void hpvm_snapshot_custom<Counted>(HpvmBuf& buf, Counted* dst_obj, Counted* original_obj) {
  buf.copy_array(dst_obj->next, original_obj->next, 1);
}

// The chain is never destroyed, since its destructors would recurse.
template <class Node>
static void run(int length) {
  Node* head = hpvm_new<Node>();
  Node* tail = head;
  for (int i = 1; i < length; ++i) {
    tail = tail->grow();
  }
  const auto snapshot = hpvm_do_snapshot(head);
  const auto* end = reinterpret_cast<const char*>(snapshot.buf) + snapshot.buf->total_size();
  int seen = 0;
  for (const Node* node = use_on_device<Node>(snapshot.buf); node != nullptr; node = node->step()) {
    const auto* address = reinterpret_cast<const char*>(node);
    seen += static_cast<int>(address > reinterpret_cast<char*>(snapshot.buf) && address < end);
  }
  CHECK(seen == length);
}

static void* run_all(void*) {
  run<Raw>(10000000);
  run<Unique>(1000000);
  run<Nested>(1000000);
  run<Hooked>(300000);
  run<Counted>(300000);
  return nullptr;
}

int main() {
  pthread_attr_t attributes;
  pthread_t thread{};
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256UL << 10);
  CHECK(pthread_create(&thread, &attributes, run_all, nullptr) == 0);
  CHECK(pthread_join(thread, nullptr) == 0);
}
