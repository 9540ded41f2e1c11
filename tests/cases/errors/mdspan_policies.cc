// The copy of an mdspan's elements would not keep the alignment that its accessor promises.
// needs gcc 16
// flags: -std=c++26
#include <hpvm_dclib.hpp>

#include <mdspan>

struct Image {
  std::mdspan<float, std::extents<int, 4>, std::layout_left, std::aligned_accessor<float, 64>> row;
};

void take(const Image* image) { hpvm_do_snapshot(image); }
