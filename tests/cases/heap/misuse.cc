// A double or foreign free is reported.
#include "check.hpp"
#include "containers.hpp"

int main() {
  for (const std::size_t size : {8U, 100000U, 50000000U}) {
    test::aborts_with("double free", [size] {
      void* block = hpvm_malloc(size);
      hpvm_free(block);
      hpvm_free(block);
    });
    test::aborts_with("inside a block",
                      [size] { hpvm_free(static_cast<char*>(hpvm_malloc(size)) + 4); });
  }
  test::aborts_with("hpvm_free", [] { hpvm_free(std::malloc(8)); });
  test::aborts_with("foreign free", [] {
    int local = 0;
    hpvm_realloc(&local, 8);
  });
  test::aborts_with("hpvm_delete: 0x", [] {
    auto* text = hpvm_new<String>(long_text(1));
    hpvm_delete(text);
    hpvm_delete(text);
  });
}
