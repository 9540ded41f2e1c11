// hpvm-deepcopy: snapshots of C++ object graphs. Run hetero-dc on each file that takes or uses one,
// and link with libdclib.
#ifndef HPVM_DCLIB_HPP
#define HPVM_DCLIB_HPP

#if __cplusplus < 201703L
#error "hpvm_dclib.hpp needs C++17 or newer: compile with -std=c++17"
#endif

// IWYU pragma: begin_exports
#include "hpvm_dclib/allocator.hpp"
#include "hpvm_dclib/annotations.h"
#include "hpvm_dclib/buffer.h"
#include "hpvm_dclib/changes.hpp"
#include "hpvm_dclib/detail/generated.hpp"
#include "hpvm_dclib/device.h"
#include "hpvm_dclib/device.hpp"
#include "hpvm_dclib/device_parts.hpp"
#include "hpvm_dclib/heap.h"
#include "hpvm_dclib/hook.hpp"
#include "hpvm_dclib/io.hpp"
#include "hpvm_dclib/kernel.h"
#include "hpvm_dclib/kernel.hpp"
#include "hpvm_dclib/restore.hpp"
#include "hpvm_dclib/result.hpp"
#include "hpvm_dclib/snapshot.hpp"
#include "hpvm_dclib/stored_as.hpp"
#include "hpvm_dclib/topic.h"
#include "hpvm_dclib/topic.hpp"
#include "hpvm_dclib/topic_options.hpp"
#include "hpvm_dclib/transfer.hpp"
// IWYU pragma: end_exports

#endif
