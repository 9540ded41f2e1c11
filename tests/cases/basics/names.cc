// Generated code names types however they are declared, and whatever macros are defined.
#include <sys/stat.h>

#include "check.hpp"

namespace {
struct Hidden {
  int* value;
};
}  // namespace

namespace outer {
inline namespace v2 {
namespace {
enum class Mode { slow, fast };
}
template <class T, Mode M, char C, long... Numbers>
struct Odd {
  struct Inner {
    T* value;
  };
  Inner inner;
};
}  // namespace v2
}  // namespace outer

typedef struct {
  int* value;
} Typedefed;

struct Shadowed {
  int* value;
};
int Shadowed = 0;

template <class T>
struct Wrap {
  T* value;
};
template <template <class> class Template>
struct Applied {
  Template<int> inner;
};

struct Größe {
  int* höhe;
};

// It is only ever pointed to, so the compiler never instantiates it.
template <class T>
struct Lazy {
  T value;
  Lazy<T*>** unused[1];
};
template <class T>
struct Lazy<T**> {};

struct Snapshot {
  Hidden hidden;
  outer::Odd<const int, outer::Mode::fast, '>', -1, -9223372036854775807 - 1> odd;
  Typedefed typedefed;
  struct Shadowed shadowed;
  Wrap<struct stat> status;
  Applied<Wrap> applied;
  Größe größe;
  Wrap<int[2]> pair;
  const int (*rows)[2];
  Lazy<int>* lazy;
  struct {
    int* value;
  } unnamed;
};

int main() {
  test::in_new_process<Snapshot>(
      [] {
        int* shared = hpvm_new<int>(5);
        auto* rows = hpvm_new_arr<int[2]>(2);
        rows[1][1] = 6;
        Snapshot all{{shared},   {{shared}}, {shared}, {shared}, {hpvm_new<struct stat>()},
                     {{shared}}, {shared},   {rows},   rows + 1, nullptr,
                     {shared}};
        all.status.value->st_size = 7;
        return hpvm_do_snapshot(&all);
      },
      [](const Snapshot& all) {
        const int* shared = all.hidden.value;
        CHECK(*shared == 5 && all.odd.inner.value == shared && all.typedefed.value == shared);
        CHECK(all.shadowed.value == shared && all.applied.inner.value == shared);
        CHECK(all.größe.höhe == shared && all.unnamed.value == shared && all.lazy == nullptr);
        CHECK(all.status.value->st_size == 7);
        CHECK(all.rows == all.pair.value + 1 && (*all.rows)[1] == 6);
      });
}

#define T ?
#define w ?
#define at ?
#define from ?
#define to ?
#define count ?
#define index ?
