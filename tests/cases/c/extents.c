/* C's idioms for more data than a pointer's type says, and for the end of one of two arrays that
 * touch. */
#include <stddef.h>

#include "check.h"

struct Packet {
  int size;
  char data[1];
};

struct Root {
  struct Packet* packet;
  const char* key;
  size_t key_len;
  int* left HPVM_COUNT(left_end - left);
  int* left_end;
  float* right HPVM_COUNT(2);
};

static const char key[] = {1, 0, 3, 0, 5};
static const char payload[] = "nineteen characters";

static char* data_of(struct Packet* packet) {
  return (char*)packet + offsetof(struct Packet, data);
}

int main(int count, char** arguments) {
  if (count == 1) {
    static struct {
      int left[2];
      float right[2];
    } both = {{1, 2}, {3, 4}};
    struct Root root = {hpvm_malloc(24), key, sizeof key, both.left, both.left + 2, both.right};
    root.packet->size = sizeof payload;
    memcpy(data_of(root.packet), payload, sizeof payload);
    test_send(hpvm_do_snapshot(&root), arguments[0]);
  }
  const struct Root* root = use_on_device(struct Root, test_receive());
  CHECK(strcmp(data_of(root->packet), payload) == 0 && memcmp(root->key, key, sizeof key) == 0);
  CHECK(root->left_end == root->left + 2 && root->left[1] == 2 && root->right[1] == 4);
  return 0;
}
