// A flexible array is as long as its count says, or else as its block is.
#include "check.h"

struct Text {
  short tag;
  char bytes[];
};

struct Table {
  struct Table* self;
  struct Text** second;
  int count;
  struct Text* rows[] HPVM_COUNT(count);
};

static struct Text* make_text(const char* text) {
  struct Text* made = hpvm_calloc(1, sizeof *made + strlen(text) + 1);
  memcpy(made->bytes, text, strlen(text) + 1);
  return made;
}

int main(int argc, char** argv) {
  if (argc == 1) {
    const size_t size = sizeof(struct Table) + 5 * sizeof(struct Text*);
    struct Table* table = memset(malloc(size), 0xEE, size);
    table->self = table;
    table->count = 3;
    table->rows[0] = table->rows[2] = make_text("a text that is longer than its header");
    table->rows[1] = make_text("b");
    table->second = &table->rows[1];
    test_send(hpvm_do_snapshot(table), argv[0]);
  }
  const struct Table* table = use_on_device(struct Table, test_receive());
  CHECK(table->self == table && table->second == &table->rows[1] &&
        table->rows[0] == table->rows[2]);
  CHECK(strcmp(table->rows[2]->bytes, "a text that is longer than its header") == 0);
  CHECK(strcmp(table->rows[1]->bytes, "b") == 0);
}
