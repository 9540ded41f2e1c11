// Hooks run for members, bases, elements and pointees, however they are declared.
#include <map>

#include "check.hpp"
#include "containers.hpp"

struct Specialized {
  int calls = 0;
};
template <>
void hpvm_snapshot_custom<Specialized>(HpvmBuf&, Specialized* dst_obj, Specialized*) {
  ++dst_obj->calls;
}

struct WithTrait {
  int calls = 0;
};
template <>
struct has_custom_behavior<WithTrait> : std::true_type {};
template <>
void hpvm_snapshot_custom(HpvmBuf&, WithTrait* dst_obj, WithTrait*) {
  ++dst_obj->calls;
}

namespace library {
template <class T>
struct Span {
  T* first;
  std::size_t size;
};
template <class T>
void hpvm_snapshot_custom(HpvmBuf& buf, Span<T>* dst_obj, Span<T>* original_obj) {
  buf.copy_array(dst_obj->first, original_obj->first, original_obj->size);
}
}  // namespace library

class Befriending {
 public:
  int calls() const { return calls_; }

 private:
  friend void hpvm_snapshot_custom(HpvmBuf&, Befriending* dst_obj, Befriending*) {
    ++dst_obj->calls_;
  }
  int calls_ = 0;
};

struct Outer {
  Specialized inner;
  int* kept = hpvm_new<int>(1);
};
template <>
void hpvm_snapshot_custom<Outer>(HpvmBuf& buf, Outer* dst_obj, Outer* original_obj) {
  buf.copy(*dst_obj, *original_obj);
  dst_obj->inner.calls += 10;
}

struct Root : Specialized {
  WithTrait array[2];
  Vector<Specialized> vector{3};
  std::map<int, WithTrait> map{{1, {}}};
  Specialized* pointees = hpvm_new_arr<Specialized>(2);
  library::Span<WithTrait> span{};
  Befriending befriending;
  Outer outer;
};

int main() {
  test::in_new_process<Root>(
      [] {
        WithTrait untracked[2];
        Root root;
        root.span = {untracked, 2};
        return hpvm_do_snapshot(&root);
      },
      [](const Root& root) {
        CHECK(root.calls == 1 && root.array[0].calls == 1 && root.array[1].calls == 1);
        CHECK(root.vector[2].calls == 1 && root.map.at(1).calls == 1);
        CHECK(root.pointees[1].calls == 1 && root.span.first[1].calls == 1);
        CHECK(root.befriending.calls() == 1);
        CHECK(root.outer.inner.calls == 11 && *root.outer.kept == 1);
      });
}
