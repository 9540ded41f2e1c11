// A view keeps pointing into what it views, and brings that along if nothing else does.
// flags: -std=c++20
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "check.hpp"

struct Root {
  std::string_view of_long, of_short, of_literal, of_outside, empty;
  std::span<std::string> of_vector;
  std::span<const int, 2> fixed;
  std::vector<std::span<const int>> windows;
  std::reference_wrapper<std::string> inside, outside;
  std::string long_text, short_text;
  std::vector<std::string> texts;
};

// A view or a string does not cut short what another pointer brings.
struct Buffers {
  std::string_view head;
  char* bytes;
  const char* name HPVM_STRING;
  char* named;
  std::string_view initial;
  const char* word HPVM_STRING;
};

int main() {
  test::in_new_process<Buffers>(
      [] {
        const auto filled = [] {
          return static_cast<char*>(std::memset(hpvm_malloc(640), 'x', 640));
        };
        char* bytes = filled();
        char* named = filled();
        named[3] = '\0';
        const std::string word(30, 'w');
        const Buffers own{{bytes, 3}, bytes, named, named, {word.c_str(), 1}, word.c_str()};
        auto snapshot = hpvm_do_snapshot(&own);
        hpvm_free(bytes);
        hpvm_free(named);
        return snapshot;
      },
      [](const Buffers& own) {
        CHECK(own.head.data() == own.bytes && own.bytes[639] == 'x');
        CHECK(own.name == own.named && own.named[639] == 'x');
        CHECK(own.initial.data() == own.word && std::strlen(own.word) == 30);
      });
  test::in_new_process<Root>(
      [] {
        std::string outside(30, 'o');
        const std::vector<int> numbers(20000, 4);
        const std::span all(numbers);
        Root root{{},
                  {},
                  {"a\0b", 3},
                  outside,
                  {},
                  {},
                  all.first<2>(),
                  {},
                  outside,
                  outside,
                  std::string(40, 'l'),
                  "short",
                  {"a", std::string(30, 'b'), "c"}};
        root.of_long = std::string_view(root.long_text).substr(5, 10);
        root.of_short = root.short_text;
        root.of_vector = std::span(root.texts).last(2);
        root.inside = root.texts[1];
        for (std::size_t i = 0; i < 10000; ++i) {
          root.windows.push_back(all.subspan(i, 10000));
        }
        auto snapshot = hpvm_do_snapshot(&root);
        CHECK(snapshot.buf->total_size() < 300000);
        return snapshot;
      },
      [](const Root& root) {
        CHECK(root.of_long.data() == root.long_text.data() + 5 && root.of_long.size() == 10);
        CHECK(root.of_short.data() == root.short_text.data() && root.empty.empty());
        CHECK(root.of_literal == std::string_view("a\0b", 3));
        CHECK(root.of_outside.data() == root.outside.get().data() && root.outside.get()[29] == 'o');
        CHECK(root.of_vector.data() == &root.texts[1] && &root.inside.get() == &root.texts[1]);
        CHECK(root.windows[9999].data() == root.fixed.data() + 9999 &&
              root.windows[9999].back() == 4);
      });
}
