/* in_c BUNDLE DEVICE: a kernel in C, with recursion, a callback, a struct and a group. */
#include <assert.h>
#include <hpvm_dclib.h>
#include <string.h>

#include "check.h"

struct Node {
  long value;
  struct Node* left;
  struct Node* right;
};

struct Forest {
  struct Node* tree;
  long (*weight)(long);
  long sums[8];
};

struct Step {
  char offset;
  double factor;
};

long cube(long x) { return x * x * x; }

static long sum(const struct Forest* forest, const struct Node* node) {
  return node == NULL
             ? 0
             : 2 * sum(forest, node->left) + forest->weight(node->value) - sum(forest, node->right);
}

HPVM_KERNEL void add_up(HpvmBuf* buf, struct Step step) {
  HPVM_GROUP_SHARED long own[4];
  struct Forest* forest = use_on_device(struct Forest, buf);
  assert(step.factor > 0);
  own[hpvm_local_id(0)] = (long)((double)sum(forest, forest->tree) * step.factor) +
                          step.offset * (long)hpvm_global_id(0);
  hpvm_barrier();
  forest->sums[hpvm_global_id(0)] =
      own[hpvm_local_size(0) - 1 - hpvm_local_id(0)] + (long)hpvm_group_id(0);
  done_use_on_device(buf);
}

static int on_host(void* buf) {
  const struct Step step = {10, 2};
  add_up(buf, step);
  return 1;
}

static struct Node* node(long value, struct Node* left, struct Node* right) {
  const struct Node own = {value, left, right};
  return memcpy(hpvm_malloc(sizeof own), &own, sizeof own);
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const struct Forest forest = {node(3, node(2, NULL, NULL), node(1, NULL, NULL)), cube, {0}};
  HpvmBuf* const bufs[2] = {hpvm_do_snapshot(&forest), hpvm_do_snapshot(&forest)};
  const size_t threads[3] = {8, 1, 1};
  const size_t group[3] = {4, 1, 1};
  hpvm_error error;
  hpvm_device* device = hpvm_device_open_for(argv[1], argv[2], &error);
  hpvm_program* program = hpvm_program_load_file(device, argv[1], &error);
  struct Step step = {10, 2};
  const hpvm_argument arguments[] = {
      {HPVM_ARGUMENT_SNAPSHOT, 0, bufs[0], 0, 0, 0},
      {HPVM_ARGUMENT_VALUE, HPVM_VALUE_STRUCT, &step, sizeof step, 1, 0}};
  CHECK(hpvm_launch_in_groups(program, "add_up", threads, group, arguments, 2, &error) == HPVM_OK);
  CHECK(hpvm_run_on_host(threads, group, on_host, bufs[1], &error) == HPVM_OK);
  const struct Forest* result = use_on_device(struct Forest, bufs[0]);
  CHECK(result->sums[4] == 84 + 70 + 1 && result->weight(2) == 8);
  CHECK(memcmp(result->sums, use_on_device(struct Forest, bufs[1])->sums, sizeof result->sums) ==
        0);

  hpvm_device_buf* resident = hpvm_upload(device, bufs[0], NULL, &error);
  size_t tree = 0;
  long value = 0;
  CHECK(hpvm_device_buf_follow(resident,
                               hpvm_device_buf_root(resident) + offsetof(struct Forest, tree),
                               &tree, &error) == HPVM_OK);
  CHECK(hpvm_device_buf_read(resident, tree + offsetof(struct Node, value), &value, sizeof value,
                             &error) == HPVM_OK &&
        value == 3);

  step.factor = 0;
  CHECK(hpvm_launch_in_groups(program, "add_up", threads, group, arguments, 2, &error) ==
        HPVM_ERROR_KERNEL_FAILED);
  CHECK(strstr(error.message, "in_c.c:") != NULL &&
        strstr(error.message, "`step.factor > 0`") != NULL);
  hpvm_device_buf_free(resident);
  hpvm_program_free(program);
  hpvm_device_close(device);
  for (size_t i = 0; i < 2; ++i) {
    done_use_on_device(bufs[i]);
    hpvm_buf_free(bufs[i]);
  }
}
