// calls FILE: each call that reads a snapshot, in both directions, and the limits.
#include <fcntl.h>

#include <array>
#include <fstream>

#include "versions.hpp"

using hpvm::ErrorCode;
using test::fails;
using test::ok;

namespace v1 {
struct Cell {
  char value;
};
}  // namespace v1
namespace v2 {
struct Cell {
  char value;
  std::array<char, 1 << 20> added;
};
}  // namespace v2

namespace {

template <class Read>
void each_call(const char* file, const hpvm::ReadOptions& options, Read read) {
  read(hpvm::load<v2::Scan>(file, options));
  read(hpvm::map<v2::Scan>(file, options));
  const int descriptor = open(file, O_RDONLY);
  read(hpvm::receive<v2::Scan>(descriptor, options));
  close(descriptor);
}

void files_and_streams(const char* file) {
  const v1::Scan old = old_scan(1);
  const auto stored = hpvm_do_snapshot(&old);
  ok(hpvm::save(stored, file));
  each_call(file, {}, [](auto result) { CHECK(fails(result, ErrorCode::wrong_type, "migrate")); });
  each_call(file, test::migrating(), [](auto result) {
    const hpvm::Snapshot<v2::Scan> own = ok(std::move(result));
    CHECK(is(*own.view(), 1) &&
          test::contains(test::listed(own).c_str(), "defaulted v2::Scan.frame"));
  });
  CHECK(hpvm::changes(ok(hpvm::load<v1::Scan>(file, test::migrating()))).empty());
  CHECK(fails(hpvm::open<v2::Scan>(stored.buf, stored.buf->total_size(), test::migrating()),
              ErrorCode::wrong_type, "load_bytes"));

  ok(hpvm::save_compressed(stored, file));
  const auto migrated = ok(hpvm::load<v2::Scan>(file, test::migrating()));
  CHECK(is(*migrated.view(), 1));
  // Saved again, it needs no option. The old program reads it by the history in the file.
  ok(hpvm::save(migrated, file));
  CHECK(is(hpvm::load<v2::Scan>(file), 1));
  CHECK(is(hpvm::load<v1::Scan>(file, test::migrating()), 1));

  // A refused message does not cost the next one.
  int ends[2];
  v2::Scan unfit = new_scan(2);
  unfit.distances[1] = 0.1;
  const v2::Scan fit = new_scan(3);
  CHECK(pipe(ends) == 0);
  ok(hpvm::send(ends[1], hpvm_do_snapshot(&unfit)));
  ok(hpvm::send_compressed(ends[1], hpvm_do_snapshot(&fit)));
  CHECK(fails(hpvm::receive<v1::Scan>(ends[0], test::migrating()), ErrorCode::wrong_type, "0.1"));
  CHECK(is(hpvm::receive<v1::Scan>(ends[0], test::migrating()), 3));
}

void damage_is_found_first(const char* file) {
  const v1::Scan old = old_scan(1);
  const auto stored = hpvm_do_snapshot(&old);
  std::string bytes(reinterpret_cast<const char*>(stored.buf), stored.buf->total_size());
  bytes[stored.buf->detail.root + offsetof(v1::Scan, ranges) + 9] = 0x7F;
  std::ofstream(file) << bytes;
  each_call(file, test::migrating(),
            [](auto result) { CHECK(fails(result, ErrorCode::damaged, "ranges")); });
}

void a_small_file_cannot_ask_for_much() {
  using Cells = std::vector<v2::Cell>;
  hpvm::ReadOptions options = test::migrating();
  CHECK(fails(test::as<Cells>(std::vector<v1::Cell>(5000)), ErrorCode::too_large, "max_size"));
  options.max_size = 3 << 20;
  CHECK(
      fails(test::as<Cells>(std::vector<v1::Cell>(3), options), ErrorCode::too_large, "max_size"));
  ok(test::as<Cells>(std::vector<v1::Cell>(2), options));
}

}  // namespace

int main(int /*count*/, char** arguments) {
  files_and_streams(arguments[1]);
  damage_is_found_first(arguments[1]);
  a_small_file_cannot_ask_for_much();
}
