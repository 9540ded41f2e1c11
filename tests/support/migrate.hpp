// Reads one version of a type as another. A case has its versions in the namespaces v1 and v2.
#ifndef HPVM_TEST_MIGRATE_HPP
#define HPVM_TEST_MIGRATE_HPP

#include <initializer_list>
#include <memory>
#include <string>

#include "check.hpp"

namespace v1 {}
namespace v2 {}
HPVM_HISTORY(v2, HPVM_WAS(v1));

namespace test {

inline hpvm::ReadOptions migrating() {
  hpvm::ReadOptions options;
  options.migrate = true;
  return options;
}

template <class New, class Old>
hpvm::Result<hpvm::Snapshot<New>> as(const Old& object,
                                     const hpvm::ReadOptions& options = migrating()) {
  const hpvm::Snapshot<Old> old = ok(hpvm::try_snapshot(&object, {hpvm::Untracked::error}));
  return hpvm::load_bytes<New>(old.buf, old.buf->total_size(), options);
}

// `verify` sees the migrated snapshot, a copy of it that is read without the option, a snapshot of
// its view, and a restored graph. `change` then alters that graph, which is destroyed at last.
template <class New, class Old, class Verify, class Change>
void migrates(const Old& object, Verify verify, Change change) {
  const hpvm::Snapshot<New> migrated = ok(as<New>(object));
  const auto copy = ok(hpvm::load_bytes<New>(migrated.buf, migrated.buf->total_size()));
  verify(*migrated.view());
  verify(*copy.view());
  const auto again = ok(hpvm::try_snapshot(copy.view().get(), {hpvm::Untracked::error}));
  verify(*again.view());
  const std::unique_ptr<New> restored(ok(hpvm::restore(migrated)));
  verify(*restored);
  change(*restored);
}

template <class New, class Old, class Verify>
void migrates(const Old& object, Verify verify) {
  migrates<New>(object, verify, [](New&) {});
}

// Whether it is refused, with each of these in the message.
template <class New, class Old>
bool is_refused_as(const Old& object, std::initializer_list<const char*> parts,
                   hpvm::ErrorCode code = hpvm::ErrorCode::wrong_type) {
  const auto result = as<New>(object);
  bool has_all = true;
  for (const char* part : parts) {
    has_all &= fails(result, code, part);
  }
  return has_all;
}

// One line for each change that is not the namespace's.
template <class Snapshot>
std::string listed(const Snapshot& snapshot) {
  const char* const kinds[] = {"defaulted ", "dropped ", "converted ", "renamed "};
  std::string all;
  for (const hpvm::Change change : hpvm::changes(snapshot)) {
    if (std::strstr(change.text, "` is `v1::") == nullptr) {
      all.append(kinds[static_cast<int>(change.kind)]).append(change.subject).append("\n");
    }
  }
  return all;
}

}  // namespace test

#endif
