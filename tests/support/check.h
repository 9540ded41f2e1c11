/* What the corpus's C programs share. Each builds one graph, and verifies it in a new process. */
#ifndef HPVM_TEST_CHECK_H
#define HPVM_TEST_CHECK_H

#include <hpvm_dclib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(...) test_check((__VA_ARGS__), #__VA_ARGS__, __LINE__)

static inline void test_check(int holds, const char* text, int line) {
  if (!holds) {
    fprintf(stderr, "line %d: failed: %s\n", line, text);
    _Exit(1);
  }
}

/* Replaces this process with a new run of the program, which gets the snapshot as its input. */
static inline void test_send(HpvmBuf* buf, const char* program) {
  int ends[2];
  const size_t size = hpvm_total_size(buf);
  CHECK(hpvm_untracked_pointers(buf) == 0 && size < 60000 && pipe(ends) == 0);
  CHECK(write(ends[1], buf, size) == (ssize_t)size && close(ends[1]) == 0);
  hpvm_buf_free(buf);
  dup2(ends[0], STDIN_FILENO);
  CHECK(execl(program, program, "receive", (char*)NULL) == 0);
}

static inline HpvmBuf* test_receive(void) {
  static _Alignas(64) char bytes[60000];
  CHECK(fread(bytes, 1, sizeof bytes, stdin) > 0);
  return (HpvmBuf*)bytes;
}

#endif
