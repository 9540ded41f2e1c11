// Roots are found wherever the compiler instantiates them.
#include <functional>

#include "check.hpp"

template <int N>
struct Box {
  int* value = hpvm_new<int>(N);
};

template <int N>
int round_trip(hpvm::Snapshot<Box<N>> snapshot) {
  const int* value = use_on_device<Box<N>>(snapshot.buf)->value;
  const auto offset = reinterpret_cast<const char*>(value) - reinterpret_cast<char*>(snapshot.buf);
  CHECK(offset > 0 && static_cast<std::size_t>(offset) < snapshot.buf->total_size());
  return *value;
}

template <class T>
auto in_function_template(T object) {
  return hpvm_do_snapshot(&object);
}

template <class T>
struct InClassTemplate {
  T object;
  hpvm::Snapshot<T> in_initializer = hpvm_do_snapshot(&object);

  template <class U>
  auto in_member_template(U other) {
    return [&] { return hpvm_do_snapshot(&other); }();
  }
  friend auto in_friend(InClassTemplate& self, Box<7> other) {
    return self.object.value != nullptr ? hpvm_do_snapshot(&other) : hpvm::Snapshot<Box<7>>();
  }
};

Box<8> global;
auto before_main = hpvm_do_snapshot(&global);

int main() {
  CHECK(round_trip(in_function_template(Box<1>{})) == 1);
  InClassTemplate<Box<2>> holder;
  CHECK(round_trip(std::move(holder.in_initializer)) == 2);
  CHECK(round_trip(holder.in_member_template(Box<3>{})) == 3);
  auto generic = [](auto object) { return hpvm_do_snapshot(&object); };
  CHECK(round_trip(generic(Box<4>{})) == 4);
  const std::function<hpvm::Snapshot<Box<5>>(Box<5>)> erased = generic;
  CHECK(round_trip(erased({})) == 5);
  auto* by_address = &hpvm_do_snapshot<Box<6>>;
  Box<6> six;
  CHECK(round_trip(by_address(&six)) == 6);
  CHECK(round_trip(in_friend(holder, {})) == 7);
  CHECK(round_trip(std::move(before_main)) == 8);
}
