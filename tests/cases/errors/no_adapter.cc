// A type that has an adapter is refused without it, unless it is left out.
// library: abseil
// no libc++
#include <absl/container/flat_hash_map.h>

#include <hpvm_dclib.hpp>

struct Index {
  absl::flat_hash_map<int, int> ids;
  absl::flat_hash_map<int, long> cache HPVM_SKIP;
};

int main() {
  const Index index;
  hpvm_do_snapshot(&index);
}
