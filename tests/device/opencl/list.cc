// The kernels of list.cl in ordinary C++, for hetero-dc kernel.
#include "list.h"

HPVM_KERNEL void add_next_index(HpvmBuf* buf) {
  List& list = *use_on_device<List>(buf);
  Node& node = list.nodes[hpvm::global_id()];
  node.value += (node.next == nullptr ? list.middle.node : node.next) - list.nodes;
  done_use_on_device(buf);
}

HPVM_KERNEL void reverse(HpvmBuf* buf) {
  List& list = *use_on_device<List>(buf);
  const std::size_t index = hpvm::global_id();
  list.nodes[index].next = index == 0 ? nullptr : &list.nodes[index - 1];
  if (index == 0) {
    list.first = &list.nodes[list.count - 1];
  }
  done_use_on_device(buf);
}
