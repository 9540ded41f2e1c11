// Kernels in OpenCL C, which is also valid C++ for OpenCL.
#include "list.h"

#ifdef __cplusplus
#define ROOT(type, buf) use_on_device<type>(buf)
#else
#define ROOT(type, buf) use_on_device(type, buf)
#endif

// Every work-item reads through pointers that another may have had to relocate.
__kernel void add_next_index(__global HpvmBuf* buf) {
  __global struct List* list = ROOT(struct List, buf);
  if (list == 0) {
    return;
  }
  __global struct Node* node = &list->nodes[get_global_id(0)];
  node->value += (node->next == 0 ? list->middle.node : node->next) - list->nodes;
  done_use_on_device(buf);
}

__kernel void reverse(__global HpvmBuf* buf) {
  __global struct List* list = ROOT(struct List, buf);
  const size_t index = get_global_id(0);
  list->nodes[index].next = index == 0 ? 0 : &list->nodes[index - 1];
  if (index == 0) {
    list->first = &list->nodes[list->count - 1];
  }
  done_use_on_device(buf);
}
