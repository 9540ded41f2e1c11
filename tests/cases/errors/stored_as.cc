// What a stored_as and HPVM_BY_NAME cannot do.
#include <hpvm_dclib.hpp>
#include <hpvm_dclib/adapters/elements.hpp>
#include <memory>
#include <thread>
#include <vector>

template <class T>
struct Bag : std::vector<T> {
  using std::vector<T>::vector;
};
template <class T>
struct hpvm::stored_as<Bag<T>> : hpvm::stored_as_elements<Bag<T>, T> {};

struct Pool {
  virtual ~Pool() = default;
};
template <>
struct hpvm::stored_as<Pool> {
  struct type {
    std::thread worker;
  };
  static type store(const Pool& pool);
  static Pool rebuild(const type& form);
};

struct LargePool : Pool {};

struct Root {
  Bag<std::unique_ptr<int>> owned;
  Pool pool;
  LargePool large;
  std::unique_ptr<int> number HPVM_BY_NAME;
  int* numbers HPVM_BY_NAME HPVM_COUNT(2) = nullptr;
};

int main() {
  const Root root;
  hpvm_do_snapshot(&root);
}
