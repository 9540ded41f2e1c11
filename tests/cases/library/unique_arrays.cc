// unique_ptr to an array from plain new[], and with a deleter of the user's.
// valgrind
#include <memory>
#include <string>

#include "check.hpp"

struct Item {
  std::string name;
};

struct Logging {
  int id;
  void operator()(Item* item) const { delete item; }
};

struct Root {
  float* inside;
  std::unique_ptr<float[]> numbers, none;
  std::unique_ptr<char[]> letters;
  std::unique_ptr<short[]> empty;
  std::unique_ptr<Item*[]> chosen;
  std::unique_ptr<Item[]> items;
  std::unique_ptr<Item, Logging> logged;
};

int main() {
  test::in_new_process<Root>(
      [] {
        Root root{nullptr,
                  std::make_unique<float[]>(1000),
                  nullptr,
                  std::make_unique<char[]>(3),
                  std::make_unique<short[]>(0),
                  std::make_unique<Item*[]>(2),
                  std::make_unique<Item[]>(3),
                  {new Item{std::string(20, 'l')}, Logging{7}}};
        root.numbers[999] = 2.5F;
        root.inside = &root.numbers[500];
        root.items[2].name.assign(50, 'i');
        root.chosen[1] = &root.items[2];
        return hpvm_do_snapshot(&root);
      },
      [](const Root& root) {
        CHECK(root.numbers[999] == 2.5F && root.inside == &root.numbers[500] && !root.none);
        CHECK(root.items[2].name == std::string(50, 'i') && root.items[0].name.empty());
        CHECK(root.letters[2] == 0 && root.empty && root.chosen[1] == &root.items[2]);
        CHECK(root.logged->name == std::string(20, 'l') && root.logged.get_deleter().id == 7);
      });
}
