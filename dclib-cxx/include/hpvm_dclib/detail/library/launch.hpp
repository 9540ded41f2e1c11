// A thread's place in its launch, its snapshots, and how it reports a failure to the loader.
#ifndef HPVM_DCLIB_DETAIL_LIBRARY_LAUNCH_HPP
#define HPVM_DCLIB_DETAIL_LIBRARY_LAUNCH_HPP

#include "hpvm_dclib/detail/relocation.h"
#include "hpvm_dclib/detail/status.h"

#ifdef HPVM_DC_BUILDS_KERNELS

// Declares a function for each axis, and one that chooses among them.
#define HPVM_DC_AXES(Result, name, prefix, beyond)                                              \
  __attribute__((const)) Result name##_x() __asm__(prefix ".x");                                \
  __attribute__((const)) Result name##_y() __asm__(prefix ".y");                                \
  __attribute__((const)) Result name##_z() __asm__(prefix ".z");                                \
  unsigned long name(unsigned axis) {                                                           \
    return axis == 0 ? name##_x() : axis == 1 ? name##_y() : axis == 2 ? name##_z() : (beyond); \
  }

extern "C" {

// ---- What the tool supplies ----

[[noreturn]] void hpvm_dc_fail(unsigned cause);
__attribute__((convergent)) void hpvm_dc_barrier();
// The last groups may have more threads than were asked for.
HPVM_DC_AXES(unsigned long, hpvm_dc_size, "hpvm_dc_size", 1)

// ---- Threads ----

#if defined(HPVM_DC_FOR_CUDA)

HPVM_DC_AXES(unsigned, hpvm_dc_local_id, "llvm.nvvm.read.ptx.sreg.tid", 0)
HPVM_DC_AXES(unsigned, hpvm_dc_local_size, "llvm.nvvm.read.ptx.sreg.ntid", 1)
HPVM_DC_AXES(unsigned, hpvm_dc_group_id, "llvm.nvvm.read.ptx.sreg.ctaid", 0)
HPVM_DC_AXES(unsigned, hpvm_dc_groups, "llvm.nvvm.read.ptx.sreg.nctaid", 1)
unsigned long hpvm_dc_threads(unsigned axis) {
  return hpvm_dc_groups(axis) * hpvm_dc_local_size(axis);
}

#elif defined(HPVM_DC_FOR_AMD)

// The start of HSA's packet for a dispatch.
struct hpvm_dc_dispatch {
  unsigned header;
  unsigned short group[4];
  unsigned threads[3];
};
__attribute__((const)) const __attribute__((address_space(4))) hpvm_dc_dispatch*
hpvm_dc_packet() __asm__("llvm.amdgcn.dispatch.ptr");
HPVM_DC_AXES(unsigned, hpvm_dc_local_id, "llvm.amdgcn.workitem.id", 0)
HPVM_DC_AXES(unsigned, hpvm_dc_group_id, "llvm.amdgcn.workgroup.id", 0)
unsigned long hpvm_dc_local_size(unsigned axis) {
  return axis > 2 ? 1 : hpvm_dc_packet()->group[axis];
}
unsigned long hpvm_dc_threads(unsigned axis) { return hpvm_dc_packet()->threads[axis]; }

#endif

#ifdef HPVM_DC_FOR_OPENCL
HPVM_DC_AXES(unsigned long, hpvm_dc_id, "opencl.get_global_id", 0)
HPVM_DC_AXES(unsigned long, hpvm_dc_threads, "opencl.get_global_size", 1)
HPVM_DC_AXES(unsigned long, hpvm_dc_local_id, "opencl.get_local_id", 0)
HPVM_DC_AXES(unsigned long, hpvm_dc_local_size, "opencl.get_local_size", 1)
HPVM_DC_AXES(unsigned long, hpvm_dc_group_id, "opencl.get_group_id", 0)
#else
unsigned long hpvm_dc_id(unsigned axis) {
  return hpvm_dc_group_id(axis) * hpvm_dc_local_size(axis) + hpvm_dc_local_id(axis);
}
#endif

bool hpvm_dc_is_idle(unsigned long x, unsigned long y, unsigned long z) {
  return hpvm_dc_id(0) >= x || hpvm_dc_id(1) >= y || hpvm_dc_id(2) >= z;
}

// ---- Snapshots ----

// For a snapshot that the loader has uploaded. The kernel then needs no code to relocate it.
void* hpvm_dc_use_uploaded(hpvm_dc_words buf, unsigned long fingerprint, unsigned long first) {
  __builtin_assume(fingerprint != 0);
  if (hpvm_dc_has_root(buf, fingerprint, first, 0) == 0) {
    hpvm_dc_fail(HPVM_DC_REFUSED);
  }
  return hpvm_dc_root_of_buffer(buf);
}

void* hpvm_dc_use_any(hpvm_dc_words buf, unsigned long fingerprint, unsigned long first) {
  __builtin_assume(fingerprint != 0);
  const unsigned reason = hpvm_dc_begin_use(buf, fingerprint, first, 0);
  // Without a header to leave the reason in, ending quietly would hide it.
  if (reason != 0 && reason != HPVM_DC_NOT_A_SNAPSHOT) {
    hpvm_dc_fail(HPVM_DC_REFUSED);
  }
  return reason == 0 ? hpvm_dc_root_of_buffer(buf) : nullptr;
}

// OpenCL lets a driver move a buffer between launches.
bool hpvm_dc_has_moved(hpvm_dc_words buf) {
  return buf[HPVM_DC_AT_BASE] != reinterpret_cast<unsigned long>(buf);
}

// ---- Failures. One is its cause in the low half, and its place in the high half. ----

// The launches that were started after one that has failed do nothing.
bool hpvm_dc_follows_failure(const hpvm_dc_status* status, unsigned launch) {
  return launch > 1 && status->launch != 0 && status->launch != launch;
}

void hpvm_dc_report(hpvm_dc_status* status, unsigned launch, unsigned long failure) {
  unsigned none = 0;
  if (__atomic_compare_exchange_n(&status->launch, &none, launch, false, __ATOMIC_RELAXED,
                                  __ATOMIC_RELAXED)) {
    status->cause = static_cast<unsigned>(failure);
    status->place = static_cast<unsigned>(failure >> 32);
    status->thread[0] = hpvm_dc_id(0);
    status->thread[1] = hpvm_dc_id(1);
    status->thread[2] = hpvm_dc_id(2);
  }
}

// For a launch without the loader. A refusal is in its snapshot's header already.
void hpvm_dc_report_in(hpvm_dc_words buf, unsigned long failure) {
  if (buf != nullptr && static_cast<unsigned>(failure) != HPVM_DC_REFUSED) {
    hpvm_dc_set_bits(hpvm_dc_flags(buf), HPVM_DC_KERNEL_FAILED);
  }
}

struct hpvm_dc_group_state {
  // Where the threads have come from, or zero until the first has.
  unsigned origin;
  // The first that has failed, counted from one, and its failure.
  unsigned thread;
  unsigned long failure;
} hpvm_dc_meeting __attribute__((section("hpvm.scratch")));

static unsigned hpvm_dc_rank() {
  const unsigned long row = hpvm_dc_local_id(2) * hpvm_dc_local_size(1) + hpvm_dc_local_id(1);
  return static_cast<unsigned>(row * hpvm_dc_local_size(0) + hpvm_dc_local_id(0) + 1);
}

void hpvm_dc_begin_meetings() {
  if (hpvm_dc_rank() == 1) {
    hpvm_dc_meeting.origin = 0;
    hpvm_dc_meeting.thread = 0;
  }
  hpvm_dc_barrier();
}

// Gives what `word` had, after setting it if that was zero.
static unsigned hpvm_dc_claim_word(unsigned* word, unsigned value) {
  unsigned seen = __atomic_load_n(word, __ATOMIC_RELAXED);
  if (seen == 0) {
    __atomic_compare_exchange_n(word, &seen, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  }
  return seen;
}

// A barrier that tells all threads of the group whether one has failed. `parted` is the failure of
// one that has another origin than the first. PoCL takes a choice among constants for the same in
// all threads, and keeps only one across a barrier, so both are left in shared memory before it.
bool hpvm_dc_meet(unsigned long failure, unsigned origin, unsigned long parted) {
  if (failure == 0) {
    const unsigned first = hpvm_dc_claim_word(&hpvm_dc_meeting.origin, origin);
    failure = first == 0 || first == origin ? 0 : parted;
  }
  if (failure != 0 && hpvm_dc_claim_word(&hpvm_dc_meeting.thread, hpvm_dc_rank()) == 0) {
    hpvm_dc_meeting.failure = failure;
  }
  hpvm_dc_barrier();
  const bool has_failed = hpvm_dc_meeting.thread != 0;
  if (hpvm_dc_rank() == 1) {
    hpvm_dc_meeting.origin = 0;
  }
  hpvm_dc_barrier();
  return has_failed;
}

unsigned long hpvm_dc_failure_after_meetings() {
  return hpvm_dc_meeting.thread == hpvm_dc_rank() ? hpvm_dc_meeting.failure : 0;
}
}

#endif
#endif
