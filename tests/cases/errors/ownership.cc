#include <hpvm_dclib.hpp>

struct Root {
  int* misspelled HPVM_COUNT(size) HPVM_OWNS(delet);
  int* called HPVM_COUNT(size) HPVM_OWNS(give, take(1));
  int* both HPVM_OWNS(free) HPVM_BORROWS;
  int size HPVM_SHARES;
  int total HPVM_CAPACITY(items);
  double uses HPVM_USE_COUNT;
};

int main() {
  const Root root{};
  return hpvm_do_snapshot(&root).buf == nullptr;
}
