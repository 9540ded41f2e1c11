// save replaces a file atomically; load and map validate it, and leave it alone.
// warns: `Notes.outside` points to memory
#include <sys/resource.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "check.hpp"

namespace fs = std::filesystem;
using hpvm::ErrorCode;

struct Notes {
  int version;
  std::string text;
  std::vector<long> numbers;
  const int* outside = nullptr;
};

struct alignas(1 << 17) Page {
  int number;
};

static hpvm::Snapshot<Notes> notes(int version, std::size_t count = 3) {
  const Notes own{version, "a text that is too long to be short",
                  std::vector<long>(count, version)};
  return hpvm_do_snapshot(&own);
}

static std::string contents(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

static int version_in(const fs::path& path) {
  const auto loaded = test::ok(hpvm::load<Notes>(path));
  CHECK(loaded.view()->numbers.back() == loaded.view()->version);
  return loaded.view()->version;
}

static long entries() { return std::distance(fs::directory_iterator("."), {}); }

static void round_trips() {
  const auto snapshot = notes(1);
  test::ok(hpvm::save(snapshot, "née à \"Bern\""));
  const std::string stored = contents("née à \"Bern\"");
  fs::rename("née à \"Bern\"", "notes");
  CHECK(test::same_bytes(test::ok(hpvm::load<Notes>(std::string("notes"))).buf, snapshot.buf));
  // A snapshot that is in use is stored without its address.
  test::ok(hpvm::save(snapshot.view(), "notes"));
  CHECK(contents("notes") == stored);

  auto mapped = test::ok(hpvm::map<Notes>("notes"));
  mapped.view()->numbers[0] = 7;
  CHECK(contents("notes") == stored);
  CHECK(test::contains(contents("/proc/self/maps").c_str(), fs::absolute("notes").c_str()));
  test::ok(hpvm::save(mapped, "notes"));
  CHECK(test::ok(hpvm::load<Notes>("notes")).buf != nullptr && mapped.view()->numbers[0] == 7);
  const Notes larger{2, "", std::vector<long>(100000, 2)};
  test::ok(hpvm::snapshot_into(mapped, &larger));
  CHECK(mapped.view()->numbers.back() == 2 && version_in("notes") == 1);

  const Page page{5};
  test::ok(hpvm::save(hpvm_do_snapshot(&page), "page"));
  for (const auto& result : {hpvm::load<Page>("page"), hpvm::map<Page>("page")}) {
    CHECK(result->view()->number == 5 && test::is_aligned(result->view().get(), alignof(Page)));
  }
  fs::remove("page");
}

static void damage() {
  const std::string stored = contents("notes");
  const auto fails = [](const std::string& bytes, ErrorCode code, const char* text) {
    std::ofstream("copy", std::ios::binary) << bytes;
    return test::fails(hpvm::load<Notes>("copy"), code, text) &&
           test::fails(hpvm::map<Notes>("copy"), code, text);
  };
  for (std::size_t bit = 0; bit < stored.size() * 8; bit += 3) {
    std::string changed = stored;
    changed[bit / 8] = static_cast<char>(changed[bit / 8] ^ 1 << bit % 8);
    std::ofstream("copy", std::ios::binary) << changed;
    CHECK(!hpvm::load<Notes>("copy") && !hpvm::map<Notes>("copy"));
  }
  std::string changed = stored;
  changed[changed.find("too long")] = 'T';
  CHECK(fails(changed, ErrorCode::damaged, "checksum"));
  CHECK(fails(stored.substr(0, stored.size() - 1), ErrorCode::truncated,
              "\"copy\": the snapshot is truncated"));
  CHECK(fails(stored + "x", ErrorCode::damaged, "1 more bytes"));
  CHECK(fails("", ErrorCode::not_a_snapshot, "not a snapshot"));
  CHECK(test::fails(hpvm::load<Notes>("notes", {100}), ErrorCode::too_large, "the limit is 100"));
  CHECK(test::fails(hpvm::load<Notes>("missing"), ErrorCode::io, "\"missing\": No such file"));
  CHECK(test::fails(hpvm::load<Notes>("."), ErrorCode::io, "directory"));
  CHECK(test::fails(hpvm::map<Notes>("."), ErrorCode::io, "not a regular file"));
  fs::remove("copy");
}

static void failures_leave_the_old_file() {
  const std::string stored = contents("notes");
  const int outside = 0;
  const Notes untracked{3, "", {3}, &outside};
  CHECK(test::fails(hpvm::save(hpvm_do_snapshot(&untracked), "notes"), ErrorCode::untracked_pointer,
                    "untracked"));
  CHECK(test::fails(hpvm::save(hpvm::Snapshot<Notes>(), "notes"), ErrorCode::invalid_argument,
                    "empty"));
  CHECK(test::fails(hpvm::save(notes(3), ""), ErrorCode::invalid_argument, "path"));
  CHECK(test::fails(hpvm::save(notes(3), "missing/notes"), ErrorCode::io, "No such file"));
  CHECK(mkfifo("fifo", 0600) == 0);
  CHECK(test::fails(hpvm::save(notes(3), "fifo"), ErrorCode::io, "not a regular file") &&
        fs::is_fifo("fifo"));
  fs::remove("fifo");

  // A limit on the size of files fails a write halfway, as a full disk does.
  rlimit limit{};
  CHECK(getrlimit(RLIMIT_FSIZE, &limit) == 0);
  const rlimit low{5000, limit.rlim_max};
  CHECK(setrlimit(RLIMIT_FSIZE, &low) == 0);
  const auto result = hpvm::save(notes(3, 10000), "notes");
  CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0 && test::fails(result, ErrorCode::io, "make room"));
  CHECK(contents("notes") == stored && entries() == 1);
}

static void links_and_permissions() {
  fs::permissions("notes", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("notes", "link");
  test::ok(hpvm::save(notes(4), "link"));
  CHECK(fs::is_symlink("link") && version_in("notes") == 4);
  CHECK(fs::status("notes").permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  fs::remove("link");
}

static void kills() {
  const hpvm::Snapshot<Notes> versions[] = {notes(5, 200000), notes(6, 300000)};
  for (unsigned round = 0; round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      for (unsigned turn = 0;; ++turn) {
        test::ok(hpvm::save(versions[turn % 2], "notes"));
      }
    }
    usleep(700 * round);
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, nullptr, 0) == child);
    CHECK(version_in("notes") >= 4);
  }
}

int main(int /*count*/, char** arguments) {
  const fs::path folder = fs::absolute(arguments[0]).concat(".files");
  fs::remove_all(folder);
  fs::create_directory(folder);
  fs::current_path(folder);
  round_trips();
  damage();
  failures_leave_the_old_file();
  links_and_permissions();
  kills();
}
