// A writer learns of harmless data that a reader would refuse.
// warns: `Flag.is_set`
// warns: `Stack.top`
#include <string>
#include <vector>

#include "check.hpp"

struct Flag {
  bool is_set;
};
struct Stack {
  std::vector<std::string> names;
  std::string* top;
};
struct Stated {
  std::vector<std::string> names;
  std::string* top HPVM_COUNT(0);
};

struct Grown {
  std::string* first HPVM_COUNT(last - first);
  std::string* last;
  std::string* capacity;
};

static void a_capacity_is_harmless(const std::string& path) {
  auto* room = static_cast<std::string*>(hpvm_calloc(8, sizeof(std::string)));
  const Grown grown{::new (room) std::string("only"), room + 1, room + 8};
  test::ok(hpvm::save(test::ok(hpvm::try_snapshot(&grown, {hpvm::Untracked::error})), path));
  hpvm_free(room);
  const auto loaded = test::ok(hpvm::load<Grown>(path));
  const auto view = loaded.view();
  CHECK(*view->first == "only" && view->last == view->first + 1);
  CHECK(view->capacity == view->first + 8);
}

int main(int /*count*/, char** arguments) {
  const std::string path = std::string(arguments[0]) + ".snapshot";
  const hpvm::Options strict{hpvm::Untracked::error};
  const int stream = memfd_create("stream", 0);

  a_capacity_is_harmless(path);

  Flag flag{};
  std::memset(static_cast<void*>(&flag), 2, 1);
  const auto refused = test::ok(hpvm::try_snapshot(&flag, strict));
  CHECK(test::fails(hpvm::save(refused, path), hpvm::ErrorCode::damaged, "`Flag.is_set`"));
  CHECK(test::fails(hpvm::send(stream, refused), hpvm::ErrorCode::damaged, "a reader will refuse"));
  CHECK(lseek(stream, 0, SEEK_END) == 0);
  CHECK(hpvm::send(stream, hpvm_do_snapshot(&flag)));

  // One warning serves both, and a reader that trusts the writer gets the file.
  Stack stack{{"a"}, nullptr};
  stack.top = stack.names.data() + 1;
  CHECK(hpvm::save(hpvm_do_snapshot(&stack), path) && hpvm::save(hpvm_do_snapshot(&stack), path));
  CHECK(!hpvm::load<Stack>(path) && hpvm::load<Stack>(path, {0, true}));

  Stated stated{{"a"}, nullptr};
  stated.top = stated.names.data() + 1;
  CHECK(hpvm::save(test::ok(hpvm::try_snapshot(&stated, strict)), path));
  const auto loaded = test::ok(hpvm::load<Stated>(path));
  CHECK(loaded.view()->top == loaded.view()->names.data() + 1);
}
