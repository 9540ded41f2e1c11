// Objects in bytes, tagged addresses and distances are reported in C too, and can be stated.
// build warns: DC023
#include <stdint.h>

#include "check.h"

struct Named {
  long id;
  const char* name HPVM_STRING;
};

struct Object {
  _Alignas(8) char private_data[32];
  unsigned long parent_and_colour;
  int next;
  char label[16];
  int has_extra;
  _Alignas(8) char extra[24] HPVM_AS(struct Named) HPVM_WHEN(has_extra);
  uintptr_t cookie HPVM_PLAIN;
};

static struct Object* next_of(struct Object* object) {
  return (struct Object*)((char*)object + object->next);
}

static int is_suspect(const struct Object* object, const char* message) {
  const hpvm_options strict = {HPVM_UNTRACKED_ERROR, {0}};
  hpvm_error error;
  HpvmBuf* buf = hpvm_try_snapshot(object, &strict, &error);
  hpvm_buf_free(buf);
  return !buf && strstr(error.message, message);
}

int main(void) {
  static struct Object objects[4];
  struct Named* named = (void*)objects[0].private_data;
  named->name = "hidden";
  CHECK(is_suspect(&objects[0], "`Object.private_data` holds an address in plain bytes"));

  objects[1].parent_and_colour = (unsigned long)&objects[0] | 1;
  CHECK(is_suspect(&objects[1], "`Object.parent_and_colour` holds an address"));

  objects[2].next = -2 * (int)sizeof(struct Object);
  CHECK(next_of(&objects[2]) == objects && is_suspect(&objects[2], "`Object.next` is a distance"));

  char name[] = "stated";
  objects[3].has_extra = 1;
  objects[3].cookie = (uintptr_t)name;
  ((struct Named*)(void*)objects[3].extra)->name = name;
  CHECK(!is_suspect(&objects[3], ""));
  HpvmBuf* buf = hpvm_do_snapshot(&objects[3]);
  name[0] = 0;
  const struct Object* copy = use_on_device(struct Object, buf);
  CHECK(strcmp(((const struct Named*)(const void*)copy->extra)->name, "stated") == 0);
  done_use_on_device(buf);
  hpvm_buf_free(buf);
}
