// snapshot_into reuses a snapshot's memory, and gives the bytes that a fresh one would have.
#include "check.hpp"
#include "containers.hpp"

struct Message {
  Vector<String> lines;
  int* extra = nullptr;
};

int main() {
  hpvm::Snapshot<Message> snapshot;
  Message message;
  const HpvmBuf* largest = nullptr;
  for (const int size : {3, 100000, 0, 50, 100000, 7}) {
    message.lines.assign(size, long_text(size));
    CHECK(hpvm::snapshot_into(snapshot, &message));
    CHECK(test::same_bytes(snapshot.buf, hpvm_do_snapshot(&message).buf));
    CHECK(largest == nullptr || snapshot.buf == largest);
    largest = size == 100000 ? snapshot.buf : largest;
  }

  const Message& used = *use_on_device<Message>(snapshot.buf);
  const auto busy = hpvm::snapshot_into(snapshot, &used);
  CHECK(!busy && busy.error().code() == hpvm::ErrorCode::in_use && used.lines[6] == long_text(7));
  done_use_on_device(snapshot.buf);

  int outside = 0;
  message.extra = &outside;
  CHECK(!hpvm::snapshot_into(snapshot, &message, {hpvm::Untracked::error}));
  CHECK(snapshot.buf->total_size() == 0);
  message.extra = nullptr;
  CHECK(hpvm::snapshot_into(snapshot, &message));

  hpvm::Snapshot<Message> moved = std::move(snapshot);
  moved = *hpvm::try_snapshot(&message);
  CHECK(use_on_device<Message>(moved.buf)->lines == message.lines);
}
