// Under a limit on address space the heap works, and running out is an error, at any point.
// no sanitizer
// glibc's malloc
#include <sys/resource.h>

#include "check.hpp"
#include "containers.hpp"

struct Node {
  Vector<Node*> edges;
  String name;
  const char* cursor;
};

int main() {
  const rlimit limit{256UL << 20, 256UL << 20};
  CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
  Node root{};
  for (int i = 0; i < 100000; ++i) {
    auto* node = hpvm_new<Node>(Vector<Node*>{&root}, long_text(i), nullptr);
    node->cursor = node->name.data() + 1;
    root.edges.push_back(node);
  }

  static void* ballast[256];
  int held = 0;
  while ((ballast[held] = hpvm_malloc(2UL << 20)) != nullptr) {
    ++held;
  }
  CHECK(held > 50);
  int failures = 0;
  for (;; ++failures) {
    const auto result = hpvm::try_snapshot(&root);
    if (result) {
      CHECK(use_on_device<Node>(result->buf)->edges[99999]->name == long_text(99999));
      break;
    }
    CHECK(result.error().code() == hpvm::ErrorCode::out_of_memory && held > 0);
    CHECK(test::contains(result.error().message(), "out of memory"));
    hpvm_free(ballast[--held]);
  }
  CHECK(failures > 5);
}
