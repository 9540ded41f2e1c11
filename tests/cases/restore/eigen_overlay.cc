// With Eigen's storage on the tracked heap.
// module: dclib-eigen
// ways: gcc::in_place
#include "matrices.hpp"

int main() { check_matrices(); }
