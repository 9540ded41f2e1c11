/* use_on_device inside a kernel, in what OpenCL C, CUDA and C++ have in common. It needs no
 * library. */
#ifndef HPVM_DCLIB_DETAIL_RELOCATION_H
#define HPVM_DCLIB_DETAIL_RELOCATION_H

#include "platform.h"

#ifdef HPVM_DC_DEVICE

/* A snapshot, as words. These are the indexes of the header's fields. */
typedef HPVM_GLOBAL unsigned long* hpvm_dc_words;
enum {
  HPVM_DC_AT_MAGIC = 0,
  HPVM_DC_AT_KIND = 1, /* version, pointer size and byte order, and then the alignment */
  HPVM_DC_AT_SIZE = 2,
  HPVM_DC_AT_FINGERPRINT = 3,
  HPVM_DC_AT_BASE = 4,
  HPVM_DC_AT_ROOT = 5,
  HPVM_DC_AT_BITMAP = 6,
  HPVM_DC_AT_UNALIGNED = 7,
  HPVM_DC_AT_FLAGS = 10, /* its upper half */
  HPVM_DC_AT_SCHEMA_SIZE = 14,
  HPVM_DC_AT_CHECKSUM = 15
};

/* Why a kernel cannot use a buffer. The even ones are left in the header's flags for the host. */
enum {
  HPVM_DC_NOT_A_SNAPSHOT = 1,
  HPVM_DC_WRONG_TYPE = 2,
  HPVM_DC_MISALIGNED = 4,
  HPVM_DC_KERNEL_FAILED = 8
};

HPVM_DC_DEVICE hpvm_dc_counter hpvm_dc_flags(hpvm_dc_words buf) {
  return (hpvm_dc_counter)(buf + HPVM_DC_AT_FLAGS) + 1;
}

HPVM_DC_DEVICE unsigned long hpvm_dc_bitmap_words(hpvm_dc_words buf) {
  return (buf[HPVM_DC_AT_BITMAP] + 511) / 512;
}

/* Relocation is this many independent steps: the bitmap's words, and then the unaligned slots. */
HPVM_DC_DEVICE unsigned long hpvm_dc_steps(hpvm_dc_words buf) {
  return hpvm_dc_bitmap_words(buf) + buf[HPVM_DC_AT_UNALIGNED];
}

HPVM_DC_DEVICE void hpvm_dc_take_step(hpvm_dc_words buf, unsigned long step, unsigned long delta) {
  unsigned long entry = buf[buf[HPVM_DC_AT_BITMAP] / 8 + step];
  if (step < hpvm_dc_bitmap_words(buf)) {
    for (hpvm_dc_words slot = buf + step * 64; entry != 0; entry >>= 1, ++slot) {
      if ((entry & 1) != 0 && *slot != 0) {
        *slot += delta;
      }
    }
    return;
  }
  /* Volatile keeps these single bytes, which no device can find misaligned. */
  volatile HPVM_GLOBAL unsigned char* bytes = (HPVM_GLOBAL unsigned char*)buf + entry;
  unsigned long value = 0;
  for (int i = 0; i < 8; ++i) {
    value |= (unsigned long)bytes[i] << (8 * i);
  }
  for (int i = 0; i < 8 && value != 0; ++i) {
    bytes[i] = (unsigned char)((value + delta) >> (8 * i));
  }
}

/* The threads that arrive share the work: each draws tickets for batches of steps, and whoever ends
   the last batch publishes the new base. A thread waits only when it holds no batch, and only for
   threads that are already running, so no order of scheduling can deadlock. The two counters
   lie in the snapshot's last word, and are zero again when the last thread has left. */
HPVM_DC_DEVICE void hpvm_dc_relocate_together(hpvm_dc_words buf) {
  volatile HPVM_GLOBAL unsigned long* base = buf + HPVM_DC_AT_BASE;
  hpvm_dc_counter drawn = (hpvm_dc_counter)(buf + buf[HPVM_DC_AT_SIZE] / 8 - 1);
  hpvm_dc_counter ended = drawn + 1;
  const unsigned long here = (unsigned long)buf;
  const unsigned long steps = hpvm_dc_steps(buf);
  const unsigned long batch = 8 + (steps >> 24);
  const unsigned batches = (unsigned)((steps + batch - 1) / batch);
  for (;;) {
    const unsigned ticket = hpvm_dc_add(drawn, 1);
    hpvm_dc_fence();
    /* A ticket that is drawn after the counters' reset looks good, but the base gives it away. */
    const unsigned long old = *base;
    if (ticket >= batches || old == here) {
      break;
    }
    for (unsigned long step = ticket * batch; step < steps && step < (ticket + 1) * batch; ++step) {
      hpvm_dc_take_step(buf, step, here - old);
    }
    hpvm_dc_fence();
    if (hpvm_dc_add(ended, 1) == batches - 1) {
      /* The values may change from now on, so a checksum goes. */
      buf[HPVM_DC_AT_CHECKSUM] = 0;
      hpvm_dc_add(hpvm_dc_flags(buf), 0U - (hpvm_dc_add(hpvm_dc_flags(buf), 0) & 1));
      hpvm_dc_fence();
      *base = here;
      hpvm_dc_fence();
      hpvm_dc_add(ended, 0U - batches);
      hpvm_dc_add(drawn, 0U - batches);
    }
  }
  hpvm_dc_add(drawn, 0U - 1);
  while (*base != here) {
  }
}

/* Reads a number of the description, and moves past it. */
HPVM_DC_DEVICE unsigned long hpvm_dc_number(hpvm_dc_words buf, unsigned long* at) {
  unsigned long value = 0;
  unsigned long byte = 128;
  for (int shift = 0; byte >= 128 && shift < 64; shift += 7) {
    byte = ((HPVM_GLOBAL unsigned char*)buf)[(*at)++];
    value |= (byte & 127) << shift;
  }
  return value;
}

/* The description starts with the number of types, the root's name, and the root's size. */
HPVM_DC_DEVICE unsigned long hpvm_dc_root_size(hpvm_dc_words buf) {
  unsigned long at = buf[HPVM_DC_AT_SIZE] - 8 - (buf[HPVM_DC_AT_SCHEMA_SIZE] + 7) / 8 * 8;
  hpvm_dc_number(buf, &at);
  const unsigned long name = hpvm_dc_number(buf, &at);
  at += name;
  return hpvm_dc_number(buf, &at);
}

/* If it has not, the header says so from now on. `first` is the fingerprint that the first release
   gave the type, or zero. Where hetero-dc has supplied none, the size is all there is to check. */
HPVM_DC_DEVICE int hpvm_dc_has_root(hpvm_dc_words buf, unsigned long fingerprint,
                                    unsigned long first, unsigned long size) {
  const unsigned long own = buf[HPVM_DC_AT_FINGERPRINT];
  if (fingerprint != 0 ? own == fingerprint || (first != 0 && own == first)
                       : size == hpvm_dc_root_size(buf)) {
    return 1;
  }
  hpvm_dc_set_bits(hpvm_dc_flags(buf), HPVM_DC_WRONG_TYPE | (unsigned)(fingerprint << 8));
  return 0;
}

/* Makes the snapshot usable and gives zero, or gives the reason why it cannot be. */
HPVM_DC_DEVICE unsigned hpvm_dc_begin_use(hpvm_dc_words buf, unsigned long fingerprint,
                                          unsigned long first, unsigned long size) {
  const unsigned long here = (unsigned long)buf;
  if (here == 0 || here % 8 != 0 || buf[HPVM_DC_AT_MAGIC] != 0x0A43444D56504889UL ||
      (unsigned)buf[HPVM_DC_AT_KIND] != 0x01080001U) {
    return HPVM_DC_NOT_A_SNAPSHOT;
  }
  if (!hpvm_dc_has_root(buf, fingerprint, first, size)) {
    return HPVM_DC_WRONG_TYPE;
  }
  if ((here & ((buf[HPVM_DC_AT_KIND] >> 32) - 1)) != 0) {
    hpvm_dc_set_bits(hpvm_dc_flags(buf), HPVM_DC_MISALIGNED);
    return HPVM_DC_MISALIGNED;
  }
  if (*(volatile HPVM_GLOBAL unsigned long*)(buf + HPVM_DC_AT_BASE) != here) {
    hpvm_dc_relocate_together(buf);
  }
  hpvm_dc_fence();
  return 0;
}

HPVM_DC_DEVICE HPVM_GLOBAL void* hpvm_dc_root_of_buffer(hpvm_dc_words buf) {
  return (HPVM_GLOBAL unsigned char*)buf + buf[HPVM_DC_AT_ROOT];
}

#endif
#endif
