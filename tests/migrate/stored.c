/* The same as stored.cc, for the samples in C, and with each of the C calls. */
#include <fcntl.h>

#include "check.h"

struct Ring {
  double weight;
  int added;
  const char* title HPVM_WAS(name);
  long* past_them;
  long* numbers;
  struct Ring* next;
};

struct HPVM_WAS(Cell) Box {
  struct Box* other;
  double number;
};

struct Row {
  struct Box* cells[120];
};

struct Numbers {
  long count;
  double* values;
};

static const hpvm_read_options options = {.migrate = 1};
static hpvm_error error;

static void check_ring(HpvmBuf* buf) {
  test_check(buf != NULL, error.message, __LINE__);
  const struct Ring* first = use_on_device(struct Ring, buf);
  CHECK(first->next->next == first && strcmp(first->title, "first") == 0 && first->weight == 1.5);
  CHECK(first->numbers[1] == 7 && first->past_them == first->numbers + 2 && first->added == 0);
  size_t count = 0;
  const hpvm_change* changes = hpvm_changes(buf, &count);
  CHECK(count > 0 && changes[0].kind == HPVM_CHANGE_DEFAULTED);
  CHECK(strcmp(changes[0].subject, "Ring.added") == 0);
  done_use_on_device(buf);
  hpvm_buf_free(buf);
}

int main(int count, char** arguments) {
  CHECK(count == 2 && chdir(arguments[1]) == 0);
  CHECK(!hpvm_load(struct Ring, "ring.hpvm", NULL, &error) && strstr(error.message, "migrate"));
  check_ring(hpvm_load(struct Ring, "ring.hpvm", &options, &error));
  check_ring(hpvm_map(struct Ring, "ring.hpvm", &options, &error));
  const int file = open("ring.hpvm", O_RDONLY);
  check_ring(hpvm_receive(struct Ring, file, &options, &error));
  char bytes[4096];
  CHECK(lseek(file, 0, SEEK_SET) == 0);
  const ssize_t size = read(file, bytes + 1, sizeof bytes - 1);
  check_ring(hpvm_load_bytes(struct Ring, bytes + 1, (size_t)size, &options, &error));

  HpvmBuf* buf = hpvm_load(struct Row, "row.hpvm", &options, &error);
  test_check(buf != NULL, error.message, __LINE__);
  const struct Row* row = use_on_device(struct Row, buf);
  for (int i = 0; i < 120; ++i) {
    CHECK(i < 100 ? row->cells[i]->other == row->cells[i * 37 % (i + 1)] : !row->cells[i]);
  }
  CHECK(row->cells[70]->number == 7);

  buf = hpvm_load(struct Numbers, "numbers-aarch64.hpvm", &options, &error);
  test_check(buf != NULL, error.message, __LINE__);
  CHECK(*use_on_device(struct Numbers, buf)->values == 0.1);
  return 0;
}
