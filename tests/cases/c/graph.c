// Plain C structs on the tracked heap: cycles, arrays, strings, bit-fields and local types.
#include <stdbool.h>
#include <sys/socket.h>

#include "check.h"

typedef struct {
  bool visited : 1;
  enum { RED, BLACK } colour;
} Marks;

struct Node {
  Marks marks;
  char* name;
  const char* label;
  struct Edge {
    struct Node* to;
    float weight;
  }* edges;
  _Atomic int visits;
  void (*callback)(void);
};

int main(int argc, char** argv) {
  struct Local {
    struct Node* node;
  };
  if (argc == 1) {
    struct Node* other = hpvm_calloc(1, sizeof *other);
    struct Node node = {
        {true, BLACK}, hpvm_strdup("first"), "literal", hpvm_calloc(2, sizeof(struct Edge)), 3,
        NULL};
    node.edges[1] = (struct Edge){other, 1.5F};
    other->edges = hpvm_calloc(1, sizeof(struct Edge));
    other->edges->to = &node;
    const struct Local local = {other};
    hpvm_error error;
    const hpvm_options strict = {HPVM_UNTRACKED_ERROR, {0}};
    CHECK(!hpvm_try_snapshot(&local, &strict, &error) &&
          error.code == HPVM_ERROR_UNTRACKED_POINTER);
    CHECK(strstr(error.message, "`Local.node->edges->to`") != NULL);
    test_send(hpvm_do_snapshot(&node), argv[0]);
  }
  HpvmBuf* buf = test_receive();
  const struct Node* node = use_on_device(struct Node, buf);
  CHECK(node->marks.visited && node->marks.colour == BLACK && node->visits == 3);
  CHECK(strcmp(node->name, "first") == 0 && strcmp(node->label, "literal") == 0);
  CHECK(node->edges[1].weight == 1.5F && node->edges[1].to->edges->to == node);
  done_use_on_device(buf);
}
