// Wrong annotations.
#include <hpvm_dclib.h>

struct Wrong {
  int size;
  float ratio;
  int* misspelt HPVM_COUNT(sise);
  int* real HPVM_COUNT(ratio);
  int* call HPVM_COUNT(size());
  int number HPVM_COUNT(size);
  float* text HPVM_STRING;
  void* unknown HPVM_AS(struct Missing);
  void* typo HPVM_AS(flaot);
  union {
    int* marked HPVM_WHEN(size == 1);
    char* unmarked;
  } payload;
};

HPVM_ANNOTATE(struct Wrong, absent, HPVM_SKIP);

HpvmBuf* snapshot(struct Wrong* wrong) { return hpvm_do_snapshot(wrong); }
