// C saves, loads, maps, sends, receives, opens, restores and writes back.
// valgrind
#include "check.h"

struct Item {
  struct Item* next;
  int count;
  float* values HPVM_COUNT(count);
  char* name HPVM_STRING;
};

static struct Item* make(void) {
  struct Item* first = calloc(1, sizeof *first);
  first->next = hpvm_calloc(1, sizeof *first);
  first->next->next = first;
  first->count = 2;
  first->values = calloc(2, sizeof(float));
  first->values[1] = 5;
  first->name = strcpy(malloc(6), "first");
  return first;
}

static void destroy(struct Item* first) {
  hpvm_free(first->next);
  free(first->values);
  free(first->name);
  free(first);
}

static int is_sound(const struct Item* first) {
  return first->next->next == first && first->values[1] == 5 && strcmp(first->name, "first") == 0;
}

static void check_and_free(HpvmBuf* buf) {
  CHECK(buf != NULL && is_sound(use_on_device(struct Item, buf)));
  done_use_on_device(buf);
  hpvm_buf_free(buf);
}

int main(int count, char** arguments) {
  char path[4096];
  int ends[2];
  hpvm_error error;
  struct Item* original = make();
  HpvmBuf* buf = hpvm_do_snapshot(original);
  CHECK(count == 1 && snprintf(path, sizeof path, "%s.item", arguments[0]) > 0);
  CHECK(hpvm_save(buf, path, &error) == HPVM_OK && error.code == HPVM_OK);
  check_and_free(hpvm_load(struct Item, path, NULL, &error));
  check_and_free(hpvm_map(struct Item, path, NULL, NULL));
  CHECK(hpvm_load(int, path, NULL, &error) == NULL && error.code == HPVM_ERROR_WRONG_TYPE);
  const hpvm_read_options small = {.max_size = 10};
  CHECK(hpvm_map(struct Item, path, &small, &error) == NULL && error.code == HPVM_ERROR_TOO_LARGE);
  CHECK(hpvm_save_compressed(buf, path, &error) == HPVM_OK);
  check_and_free(hpvm_load(struct Item, path, NULL, &error));
  CHECK(hpvm_map(struct Item, path, NULL, &error) == NULL && strstr(error.message, "compressed"));

  CHECK(pipe(ends) == 0 && hpvm_send_compressed(ends[1], buf, NULL) == HPVM_OK);
  CHECK(hpvm_send(ends[1], buf, NULL) == HPVM_OK && close(ends[1]) == 0);
  check_and_free(hpvm_receive(struct Item, ends[0], NULL, &error));
  check_and_free(hpvm_receive(struct Item, ends[0], NULL, &error));
  CHECK(hpvm_receive(struct Item, ends[0], NULL, &error) == NULL &&
        error.code == HPVM_ERROR_CLOSED);

  struct Item* restored = hpvm_restore(struct Item, buf, &error);
  CHECK(restored != NULL && is_sound(restored));
  float* grown = realloc(restored->values, 1000 * sizeof(float));
  CHECK(grown != NULL);
  restored->values = grown;
  destroy(restored);

  struct Item* view = hpvm_open(struct Item, buf, hpvm_total_size(buf), NULL, &error);
  CHECK(view != NULL && is_sound(view));
  view->values[0] = 3;
  CHECK(hpvm_write_back(buf, original, &error) == HPVM_OK && original->values[0] == 3);
  view->count = 3;
  CHECK(hpvm_write_back(buf, original, &error) == HPVM_ERROR_SHAPE_CHANGED && original->count == 2);
  hpvm_close(buf);
  CHECK(hpvm_open(struct Item, buf, hpvm_total_size(buf), NULL, &error) == NULL);
  CHECK(error.code == HPVM_ERROR_DAMAGED && strstr(error.message, "`Item.values`") != NULL);
  hpvm_buf_free(buf);
  destroy(original);
  return 0;
}
