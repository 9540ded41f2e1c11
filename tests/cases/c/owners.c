// restore gives an array the room that its capacity says, takes memory from a pool, and counts
// owners. valgrind
#include "check.h"

static int in_pool = 0;

static void* pool_take(size_t size) {
  char* const block = calloc(1, size + 16);
  return ++in_pool, block + 16;
}
static void pool_give(void* block) { --in_pool, free((char*)block - 16); }

struct Text {
  int holders HPVM_USE_COUNT;
  short length, cap;
  char letters[] HPVM_COUNT(length);
};

struct Mesh {
  float* vertices HPVM_COUNT(vertex_count);
  int* indices HPVM_COUNT(index_count);
  int vertex_count, index_count, max_vertices, max_indices;
  long* pooled HPVM_COUNT(1) HPVM_OWNS(pool_give, pool_take);
  int* tracked HPVM_COUNT(1);
  struct Text* name HPVM_SHARES;
  struct Text* title HPVM_SHARES;
};

static void drop(struct Text* text) {
  if (--text->holders == 0) {
    hpvm_free(text);
  }
}

static void fill_and_free(struct Mesh* mesh) {
  mesh->vertices[mesh->max_vertices - 1] = 1;
  mesh->indices[mesh->max_indices - 1] = 1;
  mesh->name->letters[mesh->name->cap - 1] = 'x';
  free(mesh->vertices);
  free(mesh->indices);
  pool_give(mesh->pooled);
  drop(mesh->name);
  drop(mesh->title);
}

int main(void) {
  int number = 5;
  struct Text* text = hpvm_calloc(1, sizeof *text + 100);
  text->holders = 3, text->length = 2, text->cap = 100;
  struct Mesh mesh = {calloc(10, sizeof(float)),
                      calloc(90, sizeof(int)),
                      1,
                      2,
                      10,
                      90,
                      pool_take(sizeof(long)),
                      &number,
                      text,
                      text};
  HpvmBuf* buf = hpvm_do_snapshot(&mesh);
  fill_and_free(&mesh);
  drop(text);

  struct Mesh* restored = hpvm_restore(struct Mesh, buf, NULL);
  CHECK(restored != NULL && restored->name->holders == 2 && in_pool == 1);
  CHECK(*restored->tracked == 5);
  // Since the code frees it so, it has to be on the tracked heap.
  hpvm_free(restored->tracked);
  fill_and_free(restored);
  free(restored);
  hpvm_buf_free(buf);
  CHECK(in_pool == 0);
  return 0;
}
