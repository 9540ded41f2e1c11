// A container in a view that frees its storage, or gets other storage, stops the program.
// no sanitizer
// glibc's malloc
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "check.hpp"

struct alignas(64) Wide {
  int value;
};

struct Root {
  std::vector<int> numbers{1, 2, 3}, empty;
  std::vector<Wide> wide{{1}};
  std::string text = std::string(40, 't');
  std::map<int, int> map{{1, 1}};
  std::unique_ptr<int> single = std::make_unique<int>();
  std::vector<int, DeepCopyAlloc<int>> tracked{1};
  std::string short_text;
  std::optional<std::vector<int>> later;
};

template <class Change>
static void stops_with(const char* message, Change change) {
  const Root root;
  test::aborts_with(message, [&] {
    const auto snapshot = hpvm_do_snapshot(&root);
    change(*use_on_device<Root>(snapshot.buf));
    done_use_on_device(snapshot.buf);
  });
  test::aborts_with(message, [&] {
    const auto snapshot = hpvm_do_snapshot(&root);
    const std::size_t size = snapshot.buf->total_size();
    void* bytes = std::memcpy(std::aligned_alloc(64, size + 64 - size % 64), snapshot.buf, size);
    change(*test::ok(hpvm::open<Root>(bytes, size)));
  });
}

int main() {
  const char* const freed =
      "a container in a view cannot grow, shrink or be destroyed; use hpvm::restore";
  stops_with(freed, [](Root& root) { root.numbers.push_back(4); });
  stops_with(freed, [](Root& root) { root.wide.push_back({2}); });
  stops_with(freed, [](Root& root) { root.text.append(100, 'x'); });
  stops_with(freed, [](Root& root) { root.map.clear(); });
  stops_with(freed, [](Root& root) { root.single.reset(); });
  stops_with(freed, [](Root& root) { root.tracked.push_back(2); });
  stops_with("has left the buffer", [](Root& root) { root.empty.push_back(1); });
  stops_with("has left the buffer", [](Root& root) { root.map[2] = 2; });
  stops_with("hpvm::restore gives", [](Root& root) { root.short_text.append(100, 'x'); });
  stops_with("has gained a pointer", [](Root& root) { root.later.emplace(3); });

  // What holds a snapshot is freed as usual, as is everything else meanwhile.
  const Root root;
  const auto snapshot = hpvm_do_snapshot(&root.numbers);
  const auto* first = reinterpret_cast<const char*>(snapshot.buf);
  std::vector<char> bytes(first, first + snapshot.buf->total_size());
  const auto view = test::ok(hpvm::open<std::vector<int>>(bytes.data(), bytes.size()));
  for (int round = 0; round < 1000; ++round) {
    CHECK(std::vector<int>(*view) == root.numbers);
  }
}
