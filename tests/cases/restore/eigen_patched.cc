// With Eigen's storage on the tracked heap.
// module: dclib-eigen
#include "matrices.hpp"

int main() { check_matrices(); }
