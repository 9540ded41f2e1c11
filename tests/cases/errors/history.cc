// A history whose subject is misspelt would otherwise say nothing.
#include <hpvm_dclib.hpp>

namespace geo {
struct Point {
  float x;
};
}  // namespace geo
HPVM_HISTORY(geo::Piont, HPVM_WAS(Pt));

int main() {
  const geo::Point point{1};
  return hpvm::try_snapshot(&point) ? 0 : 1;
}
