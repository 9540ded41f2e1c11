// Pointers into the middle of a block, or just past it, keep their distance from its start.
#include "check.hpp"
#include "containers.hpp"

struct Item {
  int id;
  String name;
  double weight;
};

struct Root {
  double* early_field;
  Item* early_end;
  Item* items;
  Item* late_middle;
  char* bytes_end;
  char* bytes;
  char* neighbour;
  int* only_interior;
  void* erased;
  int* empty;
  int local[3];
  int* local_end;
};

int main() {
  test::in_new_process<Root>(
      [] {
        auto* items = hpvm_new_arr<Item>(3);
        items[2] = {2, long_text(2), 2.5};
        char* bytes = static_cast<char*>(std::memset(hpvm_malloc(16), 'a', 16));
        char* neighbour = static_cast<char*>(std::memset(hpvm_malloc(16), 'b', 16));
        auto* numbers = hpvm_new_arr<int>(100000);
        numbers[0] = 8;
        Root root{&items[2].weight,
                  items + 3,
                  items,
                  items + 1,
                  bytes + 16,
                  bytes,
                  neighbour,
                  numbers + 100000,
                  hpvm_new<Item>(4, long_text(4), 0.0),
                  hpvm_new_arr<int>(0),
                  {},
                  root.local + 3};
        return hpvm_do_snapshot(&root);
      },
      [](const Root& root) {
        CHECK(root.early_field == &root.items[2].weight && root.early_end == root.items + 3);
        CHECK(root.late_middle == root.items + 1 && root.items[2].name == long_text(2));
        CHECK(root.bytes_end == root.bytes + 16 && root.bytes_end[-1] == 'a');
        CHECK(root.neighbour[0] == 'b' && root.only_interior[-100000] == 8);
        CHECK(static_cast<Item*>(root.erased)->name == long_text(4));
        CHECK(root.empty != nullptr && root.local_end == root.local + 3);
      });
}
