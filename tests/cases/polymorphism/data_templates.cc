// An instance of a class template is known even if it declares no function.
#include <memory>

#include "check.hpp"

struct Base {
  virtual ~Base() = default;
};

template <class T>
struct Holder : Base {
  T value{};
};

struct Root {
  std::unique_ptr<Base> made, allocated;
  std::shared_ptr<Base> shared;
};

int main() {
  const Root root{std::make_unique<Holder<float>>(), std::unique_ptr<Base>(new Holder<short>),
                  std::make_shared<Holder<long>>()};
  static_cast<Holder<float>&>(*root.made).value = 1.5F;
  test::in_new_process<Root>([&] { return hpvm_do_snapshot(&root); },
                             [](const Root& copy) {
                               CHECK(dynamic_cast<Holder<float>&>(*copy.made).value == 1.5F);
                               CHECK(dynamic_cast<Holder<short>*>(copy.allocated.get()));
                               CHECK(dynamic_cast<Holder<long>*>(copy.shared.get()));
                             });
}
