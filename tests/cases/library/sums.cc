// Only the active alternative of an optional, a variant or an expected is followed.
// flags: -std=c++2b
#include <expected>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "check.hpp"

struct Json {
  std::variant<std::monostate, long, std::string, std::vector<Json>, int*> value;
};

struct Root {
  std::optional<std::string> text, reset;
  std::optional<std::optional<int*>> nested;
  std::optional<short> none, number;
  Json json;
  std::expected<std::string, int> good, bad;
  std::expected<void, std::string> done, failed;
  const char* into_active;
};

static const std::string long_text(40, 'x');

int main() {
  test::in_new_process<Root>(
      [] {
        Root root;
        root.text = root.reset = long_text;
        root.reset.reset();
        root.nested.emplace(hpvm_new<int>(1));
        root.number = 2;
        root.json.value = std::vector<Json>{{}, {long_text}, {long_text}, {**root.nested}};
        std::get<3>(root.json.value)[1].value = 0x7777777777L;
        root.good = root.bad = long_text;
        root.bad = std::unexpected(3);
        root.failed = std::unexpected(long_text);
        root.into_active = root.text->c_str() + 1;
        return hpvm_do_snapshot(&root);
      },
      [](const Root& root) {
        CHECK(root.text == long_text && !root.reset && ***root.nested == 1);
        CHECK(!root.none && root.number == 2 && root.into_active == root.text->c_str() + 1);
        const auto& items = std::get<3>(root.json.value);
        CHECK(items[0].value.index() == 0 && std::get<long>(items[1].value) == 0x7777777777L);
        CHECK(std::get<2>(items[2].value) == long_text &&
              std::get<4>(items[3].value) == **root.nested);
        CHECK(*root.good == long_text && root.bad.error() == 3);
        CHECK(root.done.has_value() && root.failed.error() == long_text);
      });
}
