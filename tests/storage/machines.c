/* machines save|load numbers|text|wide FILE: types that AArch64 and x86-64 share, and two that they
   do not. Stored snapshots have these types, so they must never change. */
#include <hpvm_dclib.h>
#include <stdio.h>
#include <string.h>

struct Numbers {
  double* values;
};

struct Text {
  char* values;
};

struct Wide {
  long double* values;
};

#define SAVE_OR_LOAD(type, value)                                      \
  do {                                                                 \
    type root = {hpvm_malloc(sizeof *root.values)};                    \
    *root.values = (value);                                            \
    if (strcmp(arguments[1], "save") == 0) {                           \
      return (int)hpvm_save(hpvm_do_snapshot(&root), arguments[3], 0); \
    }                                                                  \
    HpvmBuf* buf = hpvm_load(type, arguments[3], NULL, &error);        \
    if (buf) {                                                         \
      return *use_on_device(type, buf)->values == (value) ? 0 : 2;     \
    }                                                                  \
  } while (0)

int main(int count, char** arguments) {
  hpvm_error error;
  if (count != 4) {
    return 2;
  }
  if (strcmp(arguments[2], "numbers") == 0) {
    SAVE_OR_LOAD(struct Numbers, 0.1);
  } else if (strcmp(arguments[2], "text") == 0) {
    SAVE_OR_LOAD(struct Text, 't');
  } else {
    SAVE_OR_LOAD(struct Wide, 0.1L);
  }
  fputs(error.message, stderr);
  return 1;
}
