/* C has function pointers and globals by name too. */
#include <hpvm_dclib.h>
#include <stdlib.h>
#include <string.h>

struct Unit {
  const char* symbol;
};

static const struct Unit units[] = {{"m"}, {"s"}};

static int doubled(int value) { return 2 * value; }

struct Sensor {
  int (*filter)(int);
  void (*release)(void*);
  const struct Unit* unit HPVM_BY_NAME;
};

int main(void) {
  const struct Sensor sensor = {doubled, free, &units[1]};
  HpvmBuf* buf = hpvm_do_snapshot(&sensor);
  const struct Sensor* at_rest = (const struct Sensor*)((const char*)buf + buf->detail.root);
  const int has_no_address = at_rest->filter == NULL && buf->detail.untracked == 0;
  const struct Sensor* copy = use_on_device(struct Sensor, buf);
  const int is_right = copy->filter == doubled && copy->release == free && copy->unit == &units[1];
  done_use_on_device(buf);
  hpvm_buf_free(buf);
  return has_no_address && is_right ? 0 : 1;
}
