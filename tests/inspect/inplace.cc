// Saves inplace_vectors whose sizes have one byte and four.
// needs gcc 16
#include <hpvm_dclib.hpp>
#include <inplace_vector>

struct Lists {
  std::inplace_vector<bool, 3> flags;
  std::inplace_vector<int, 3> numbers;
};

int main(int /*count*/, char** arguments) {
  const Lists lists{{true, false}, {7}};
  return hpvm::save(hpvm_do_snapshot(&lists), arguments[1]) ? 0 : 1;
}
