/* The same as zoo.cc, for an array of pointers whose targets are laid out in its order. */
#include "check.h"

enum { LENGTH = 100 };

struct Cell {
  int number;
  struct Cell* other;
};

struct Row {
  struct Cell* cells[LENGTH];
};

int main(int count, char** arguments) {
  CHECK(count == 3);
  struct Row row;
  for (int i = 0; i < LENGTH; ++i) {
    row.cells[i] = hpvm_calloc(1, sizeof(struct Cell));
    row.cells[i]->other = row.cells[i * 37 % (i + 1)];
  }
  if (strcmp(arguments[1], "save") == 0) {
    row.cells[70]->number = 7;
    return (int)hpvm_save(hpvm_do_snapshot(&row), arguments[2], NULL);
  }
  CHECK(hpvm_write_back(hpvm_load(struct Row, arguments[2], NULL, NULL), &row, NULL) == HPVM_OK);
  CHECK(row.cells[70]->number == 7);
  const struct Row* copy = use_on_device(struct Row, hpvm_do_snapshot(&row));
  for (int i = 1; i < LENGTH; ++i) {
    CHECK(copy->cells[i] == copy->cells[i - 1] + 1);
  }
  return 0;
}
