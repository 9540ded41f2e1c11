/* host BUNDLE: the loader from C, with a bundle that was built from C++. */
#include "check.h"
#include "list.h"

int main(int argc, char** argv) {
  CHECK(argc == 2);
  hpvm_error error;
  hpvm_device* device = hpvm_device_open("opencl", &error);
  if (device == NULL) {
    fprintf(stderr, "%s\n", error.message);
    return error.code == HPVM_ERROR_NO_DEVICE ? 1 : 2;
  }
  hpvm_program* program = hpvm_program_load_file(device, argv[1], &error);
  CHECK(program != NULL);

  struct Node nodes[3] = {{10, &nodes[1]}, {20, &nodes[2]}, {30, NULL}};
  const struct List list = {3, nodes, nodes, {'m', &nodes[1]}};
  HpvmBuf* buf = hpvm_do_snapshot(&list);
  hpvm_device_buf* on_device = hpvm_upload(device, buf, NULL, &error);
  hpvm_device_close(device);
  hpvm_buf_free(buf);

  const size_t threads[3] = {3, 1, 1};
  const hpvm_argument argument = {.kind = HPVM_ARGUMENT_DEVICE_SNAPSHOT, .data = on_device};
  CHECK(hpvm_launch(program, "add_next_index", threads, &argument, 1, &error) == HPVM_OK);
  CHECK(hpvm_launch(program, "reverse", threads, &argument, 1, NULL) == HPVM_OK);
  CHECK(hpvm_launch(program, NULL, threads, &argument, 1, NULL) == HPVM_ERROR_INVALID_ARGUMENT);
  buf = hpvm_download(on_device, &error);
  const struct Node* node = use_on_device(struct List, buf)->first;
  CHECK(node->value == 31 && node->next->value == 22 && node->next->next->value == 11);
  done_use_on_device(buf);
  hpvm_buf_free(buf);
  hpvm_device_buf_free(on_device);
  hpvm_program_free(program);
  return 0;
}
