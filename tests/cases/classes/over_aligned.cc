// Every object keeps its alignment, and so does a block that was allocated with one.
#include <list>

#include "check.hpp"
#include "containers.hpp"

struct alignas(64) Line {
  int* value = hpvm_new<int>(1);
};
struct alignas(4096) Page {
  char first = 'p';
};

struct Root {
  char tag = 'r';
  Line line;
  Vector<Line> lines{3};
  std::list<Line, DeepCopyAlloc<Line>> nodes{2};
  Page* page = hpvm_new<Page>();
  float* block = static_cast<float*>(std::memset(hpvm_aligned_alloc(256, 4), 0, 4));
};

int main() {
  test::in_new_process<Root>(
      [] {
        Root root;
        CHECK(test::is_aligned(root.page, 4096) && test::is_aligned(root.lines.data(), 64));
        auto snapshot = hpvm_do_snapshot(&root);
        CHECK(test::is_aligned(snapshot.buf, 4096));
        return snapshot;
      },
      [](const Root& root) {
        CHECK(test::is_aligned(&root, 64) && *root.line.value == 1);
        CHECK(test::is_aligned(root.lines.data(), 64) && *root.lines[2].value == 1);
        CHECK(test::is_aligned(&root.nodes.back(), 64) && *root.nodes.back().value == 1);
        CHECK(test::is_aligned(root.page, 4096) && root.page->first == 'p');
        CHECK(test::is_aligned(root.block, 256));
      });
}
