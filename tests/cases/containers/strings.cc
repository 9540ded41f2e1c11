// Strings of every length around the short-string limit, and of every character type.
// valgrind
#include "check.hpp"
#include "containers.hpp"

template <class Char>
static Vector<BasicString<Char>> make(bool with_history) {
  Vector<BasicString<Char>> texts;
  for (std::size_t length = 0; length < 80; ++length) {
    auto& text = texts.emplace_back(with_history ? 100 : 0, Char('?'));
    text.clear();
    for (std::size_t i = 0; i < length; ++i) {
      text.push_back(static_cast<Char>(i == 5 ? 0 : 'A' + i));
    }
  }
  return texts;
}

template <class Char>
static void run() {
  using Texts = Vector<BasicString<Char>>;
  test::in_new_process<Texts>(
      [] {
        const Texts fresh = make<Char>(false);
        const Texts shrunk = make<Char>(true);
        CHECK(test::same_bytes(hpvm_do_snapshot(&fresh).buf, hpvm_do_snapshot(&shrunk).buf));
        return hpvm_do_snapshot(&shrunk);
      },
      [](const Texts& texts) {
        CHECK(texts == make<Char>(false));
        for (const auto& text : texts) {
          CHECK(text.c_str()[text.size()] == 0 && text.capacity() >= text.size());
        }
      });
}

int main() {
  run<char>();
  run<wchar_t>();
  run<char16_t>();
}
