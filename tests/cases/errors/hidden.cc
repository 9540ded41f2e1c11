// Objects in bytes are a warning. An annotation that cannot be applied is an error.
#include <hpvm_dclib.hpp>
#include <new>

struct Named {
  const char* name;
  long id;
};

template <class T>
struct Box {
  struct Inner {
    T* data;
  };
  T* data;
  int size;
};

template <class T>
HPVM_ANNOTATE(Box<T*>, data, HPVM_COUNT(size));
template <class T>
HPVM_ANNOTATE(typename Box<T>::Inner, data, HPVM_OPAQUE);
template <class T>
HPVM_ANNOTATE(Box<T>, dta, HPVM_COUNT(size));

struct Root {
  alignas(8) char built_in[16];
  alignas(8) char too_small[8] HPVM_AS(Named);
  char shift;
  char misaligned[16] HPVM_AS(Named);
  Box<int> not_bytes HPVM_AS(Named);
};

int main() {
  Root root{};
  new (root.built_in) Named{};
  hpvm_do_snapshot(&root);
}
