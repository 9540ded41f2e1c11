// With dclib-new, raw pointers from every form of new are followed.
// module: dclib-new
// flags: -std=c++17
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "check.hpp"

struct Item {
  std::string name = std::string(30, 'i');
};
struct alignas(128) Wide {
  int* value = new int(1);
};
struct Shape {
  virtual ~Shape() = default;
  virtual int id() const { return 2; }
};
struct Owner {
  std::vector<Item> items;
  std::list<Item> list{1};
};

struct Root {
  Item *first_of_vector, *end_of_vector, *in_list, *in_shared;
  Item* middle_of_array;
  Item* array;
  Owner* owner;
  std::shared_ptr<Item> shared = std::make_shared<Item>();
  double* numbers = new (std::nothrow) double[100]();
  int** pointers = new int*[2]{nullptr, new int(3)};
  Wide* wide = new Wide;
  Wide* wides = new Wide[2];
  Shape* shapes = new Shape[3];
  std::unique_ptr<Item[]> unique = std::make_unique<Item[]>(2);
};

static int handled = 0;

int main() {
  test::in_new_process<Root>(
      [] {
        auto* root = new Root();
        root->owner = new Owner;
        root->owner->items.reserve(5);
        root->owner->items.resize(2);
        root->first_of_vector = root->owner->items.data();
        root->end_of_vector = root->first_of_vector + 2;
        root->in_list = &root->owner->list.front();
        root->in_shared = root->shared.get();
        root->array = new Item[4];
        root->middle_of_array = root->array + 2;
        root->numbers[99] = 4;
        return *hpvm::try_snapshot(root, {hpvm::Untracked::error});
      },
      [](const Root& root) {
        CHECK(root.first_of_vector == root.owner->items.data());
        CHECK(root.end_of_vector == root.first_of_vector + 2 &&
              root.in_shared == root.shared.get());
        CHECK(root.in_list == &root.owner->list.front() && root.middle_of_array == root.array + 2);
        CHECK(root.array[3].name[29] == 'i' && root.numbers[99] == 4 && *root.pointers[1] == 3);
        CHECK(test::is_aligned(root.wide, 128) && test::is_aligned(root.wides, 128));
        CHECK(*root.wides[1].value == 1 && root.shapes[2].id() == 2 &&
              root.unique[1].name[0] == 'i');
      });

  test::here([] {
    const volatile std::size_t too_much = std::size_t{1} << 60;
    std::set_new_handler([] {
      ++handled;
      std::set_new_handler(nullptr);
    });
    try {
      ::operator delete(::operator new(too_much));
      CHECK(false);
    } catch (const std::bad_alloc&) {
      CHECK(handled == 1 && ::operator new[](too_much, std::nothrow) == nullptr);
    }
  });
}
