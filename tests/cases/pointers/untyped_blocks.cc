// A block from hpvm_malloc takes its type from the pointers to it, in whatever order they come.
#include "check.hpp"

struct Cell {
  char tag;
  int* value;
};

struct Task;
struct Link {
  Link* next;
  Task* task;
};
struct Task {
  Link link;
  long priority;
  char* name;
};

struct Node {
  Node* next;
  int id;
};

struct Arena {
  alignas(Node) unsigned char room[2 * sizeof(Node)];
};

struct Root {
  int** field_first;
  char* bytes_first;
  Cell* cells;
  Link* part_first;
  Link* links;
  Node* pooled;
  Node* in_arena;
  Arena* arena;
};

template <class T>
static T* zeroed(std::size_t count) {
  return static_cast<T*>(hpvm_calloc(count, sizeof(T)));
}

static hpvm::Snapshot<Root> make() {
  Root root{};
  root.cells = zeroed<Cell>(3);
  root.cells[1].value = hpvm_new<int>(1);
  root.cells[2].value = hpvm_new<int>(2);
  root.field_first = &root.cells[1].value;
  root.bytes_first = &root.cells[0].tag;

  auto* task = zeroed<Task>(1);
  *task = {{&task->link, task}, 0x7777, hpvm_strdup("a task")};
  root.part_first = &task->link;
  root.links = zeroed<Link>(3);
  root.links[2].next = root.links;

  auto* pool = zeroed<Node>(8);
  pool[5] = {pool + 2, 5};
  pool[2] = {pool + 5, 2};
  root.pooled = pool + 5;

  root.arena = hpvm_new<Arena>();
  auto* last = ::new (root.arena->room) Node{root.pooled, 10};
  root.in_arena = ::new (root.arena->room + sizeof(Node)) Node{last, 11};
  return hpvm_do_snapshot(&root);
}

int main() {
  test::in_new_process<Root>(
      make,
      [](const Root& root) {
        CHECK(root.field_first == &root.cells[1].value && root.bytes_first == &root.cells->tag);
        CHECK(**root.field_first == 1 && *root.cells[2].value == 2);
        const Task* task = root.part_first->task;
        CHECK(&task->link == root.part_first && task->link.next == root.part_first);
        CHECK(task->priority == 0x7777 && std::strcmp(task->name, "a task") == 0);
        CHECK(root.links[2].next == root.links);
        CHECK(root.pooled->next == root.pooled - 3 && root.pooled->next->next == root.pooled);
        CHECK(static_cast<void*>(root.in_arena->next) == root.arena->room);
        CHECK(root.in_arena->next->next == root.pooled);
      },
      test::Bytes::vary);

  // An array is an array, padding and all, when nothing else points into it.
  test::in_new_process<Cell*>(
      [] {
        auto* cells = static_cast<Cell*>(hpvm_malloc(4 * sizeof(Cell)));
        for (int i = 0; i < 4; ++i) {
          cells[i].tag = 'c';
          cells[i].value = hpvm_new<int>(i);
        }
        return hpvm_do_snapshot(&cells);
      },
      [](const Cell* cells) { CHECK(cells[3].tag == 'c' && *cells[3].value == 3); });
}
