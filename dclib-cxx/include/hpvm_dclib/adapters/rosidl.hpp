// The strings and sequences of the messages that ROS 2's generator makes for C. hetero-dc applies
// this without an include. Those for C++ are made of standard containers, and need no model.
#ifndef HPVM_DCLIB_ADAPTERS_ROSIDL_HPP
#define HPVM_DCLIB_ADAPTERS_ROSIDL_HPP

#include "../annotations.h"

// clang-format off

HPVM_MODEL(rosidl_runtime_c__*String {
  HPVM_REQUIRE(data || !size);
  data HPVM_COUNT(data ? size + 1 : 0) HPVM_STORAGE(free, malloc);
  capacity HPVM_BECOMES(data ? size + 1 : 0);
});

HPVM_MODEL(rosidl_runtime_c__*__Sequence { data HPVM_COUNT(size) HPVM_STORAGE(free, malloc); capacity HPVM_BECOMES(size); });
HPVM_MODEL(*__msg__*__Sequence { data HPVM_COUNT(size) HPVM_STORAGE(free, malloc); capacity HPVM_BECOMES(size); });

// clang-format on

#endif
