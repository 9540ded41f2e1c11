// Translation units share roots, blocks and hooks, and keep their private types apart.
// with: units.part.cc
// with: allocating.part.cc
// warns: `Holder.base` points into a `Derived`, which was copied as bytes
#include "check.hpp"
#include "shared.hpp"

namespace {
struct Private {
  int* value;
  long padding;
};
}  // namespace

struct Holder {
  Base* base;
};

int main() {
  test::in_new_process<Document>(
      [] {
        const Document document{{long_text(1)}, allocate_elsewhere()};
        CHECK(test::same_bytes(hpvm_do_snapshot(&document).buf, snapshot_elsewhere(document).buf));
        return snapshot_elsewhere(document);
      },
      [](const Document& document) { CHECK(document.next->lines[0] == long_text(2)); });

  test::in_new_process<Buffer>(
      [] {
        const char bytes[] = {1, 0, 2};
        const Buffer buffer{bytes, 3};
        return hpvm_do_snapshot(&buffer);
      },
      [](const Buffer& buffer) { CHECK(buffer.bytes[2] == 2); });

  test::in_new_process<Private>(
      [] {
        const Private object{hpvm_new<int>(1), 0};
        return hpvm_do_snapshot(&object);
      },
      [](const Private& object) { CHECK(*object.value == 1 && use_own_private_type() == 2); });

  test::here([] {
    const Holder holder{derive_elsewhere()};
    const auto snapshot = hpvm_do_snapshot(&holder);
    CHECK(snapshot.buf->untracked_pointers() == 1);
    CHECK(use_on_device<Holder>(snapshot.buf)->base->id == 3);
  });
}
