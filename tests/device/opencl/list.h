/* Types that the host and OpenCL C share. */
#ifndef HPVM_TEST_LIST_H
#define HPVM_TEST_LIST_H

#include <hpvm_dclib.h>

struct Node {
  long value;
  HPVM_GLOBAL struct Node* next;
};

struct __attribute__((packed)) Mark {
  char tag;
  HPVM_GLOBAL struct Node* node;
};

struct List {
  long count;
  HPVM_GLOBAL struct Node* nodes HPVM_COUNT(count);
  HPVM_GLOBAL struct Node* first;
  struct Mark middle;
};

#endif
