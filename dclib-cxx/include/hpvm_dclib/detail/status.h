/* The memory in which kernels tell the loader of a failure, and leave what they print. */
#ifndef HPVM_DCLIB_DETAIL_STATUS_H
#define HPVM_DCLIB_DETAIL_STATUS_H

/* The cause of a failure when use_on_device has refused a snapshot. */
enum { HPVM_DC_REFUSED = 1 };

enum hpvm_dc_printing { HPVM_DC_PRINT_WORDS = 1 << 17, HPVM_DC_STDOUT = 1, HPVM_DC_STDERR = 2 };

/* It starts as zeros, and HPVM_DC_PRINT_WORDS words follow it. Each call of printf fills some: its
   stream, its format, and then its arguments. A text ends with a zero, and is padded to a whole
   word. A zero in the place of a stream ends them early. */
typedef struct hpvm_dc_status {
  unsigned launch; /* the number of the first that has failed */
  unsigned cause;
  unsigned place;
  unsigned printed_words;
  unsigned long thread[3];
  unsigned lost_prints;
  unsigned unused;
} hpvm_dc_status;

#endif
