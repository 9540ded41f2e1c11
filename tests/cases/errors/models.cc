// Models that cannot be read, or that do not fit their classes.
#include <hpvm_dclib.hpp>

struct Renamed {
  int* start;
  int size;
};
struct Cramped {
  alignas(8) char room[4];
};
struct Annotated {
  int* start HPVM_COUNT(1);
};
template <class T>
struct Narrow {
  T value;
};
struct Untyped {
  void* start;
  int size;
};
struct Roomy {
  int* start;
  int size, capacity_;
};
using Alias = Renamed;

// A version of a library's class whose fields its adapter does not know.
namespace arma {
template <class T>
struct Mat {
  T* elements;
};
}  // namespace arma

// clang-format off
HPVM_MODEL(Renamed { data HPVM_COUNT(size) HPVM_STORAGE; });
HPVM_MODEL(Renamed { size HPVM_STORAGE; });
HPVM_MODEL(Cramped { room HPVM_AS(double); });
HPVM_MODEL(Annotated { start HPVM_BORROWS; });
HPVM_MODEL(Narrow<T> { HPVM_REQUIRE(sizeof(T) < 8, "is too wide for its library"); });
HPVM_MODEL(Alias { start HPVM_SKIP; });
HPVM_MODEL(Renamed { start HPVM_CONUT(size); });
HPVM_MODEL(Untyped { start HPVM_COUNT(size) HPVM_STORAGE; });
HPVM_MODEL(Roomy { start HPVM_COUNT(size) HPVM_STORAGE; });
// clang-format on

struct Root {
  Renamed renamed;
  Cramped cramped;
  Annotated annotated;
  Narrow<int> narrow;
  Narrow<long> wide;
  arma::Mat<float> matrix;
  Untyped untyped;
  Roomy roomy;
};

auto snapshot(Root& root) { return hpvm_do_snapshot(&root); }
