// With the installed Eigen as it is. With AVX it aligns its storage by hand.
// flags: -isystem/usr/include/eigen3 -DEIGEN_MAX_ALIGN_BYTES=32
#include "matrices.hpp"

int main() { check_matrices(); }
