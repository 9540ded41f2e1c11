// An array from an aligned allocation is as aligned in a snapshot. Other arrays ask for nothing
// more.
#define _POSIX_C_SOURCE 200809L  // NOLINT(bugprone-reserved-identifier)
#include <stdint.h>
#include <stdlib.h>

#include "check.h"

struct Signal {
  float* samples HPVM_COUNT(3);
  double* weights HPVM_COUNT(1);
  int* plain HPVM_COUNT(1);
};

int main(void) {
  static _Alignas(1024) int number = 7;
  struct Signal signal = {aligned_alloc(128, 128), NULL, &number};
  CHECK(posix_memalign((void**)&signal.weights, 256, sizeof(double)) == 0);
  signal.samples[0] = signal.samples[1] = signal.samples[2] = 1;
  signal.weights[0] = 2;
  HpvmBuf* buf = hpvm_do_snapshot(&signal);
  const struct Signal* copy = use_on_device(struct Signal, buf);
  CHECK((uintptr_t)copy->samples % 128 == 0 && (uintptr_t)copy->weights % 256 == 0);
  CHECK(buf->detail.alignment == 256 && *copy->plain == 7);
  done_use_on_device(buf);
  hpvm_buf_free(buf);
  free(signal.samples);
  free(signal.weights);
}
