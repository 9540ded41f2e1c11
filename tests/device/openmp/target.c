/* A snapshot of C's is used inside `#pragma omp target`. */
#include <hpvm_dclib.h>
#include <omp.h>
#include <stdio.h>

struct Node {
  long value;
  struct Node* next;
};

struct Pair {
  long first, second;
};

int main(void) {
  struct Node* last = hpvm_calloc(1, sizeof *last);
  const struct Node first = {1, last};
  last->value = 2;
  HpvmBuf* buf = hpvm_do_snapshot(&first);
  char* bytes = (char*)buf;
  const size_t size = hpvm_total_size(buf);
  int on_host = 1;
#pragma omp target map(tofrom : bytes[0 : size], on_host)
  {
    for (struct Node* node = use_on_device(struct Node, (HpvmBuf*)bytes); node; node = node->next) {
      node->value *= 10;
    }
    done_use_on_device((HpvmBuf*)bytes);
    on_host = omp_is_initial_device();
  }
  const long value = use_on_device(struct Node, buf)->next->value;
  done_use_on_device(buf);
  int is_refused = 0;
#pragma omp target map(to : bytes[0 : size]) map(from : is_refused)
  is_refused = use_on_device(struct Pair, (HpvmBuf*)bytes) == NULL;
  hpvm_buf_free(buf);
  hpvm_free(last);
  puts(on_host ? "on the host" : "on a device");
  return value == 20 && is_refused ? 0 : 1;
}
