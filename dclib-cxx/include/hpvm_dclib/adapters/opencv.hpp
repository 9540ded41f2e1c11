// OpenCV's `cv::Mat` is used in place. hetero-dc applies this without an include.
#ifndef HPVM_DCLIB_ADAPTERS_OPENCV_HPP
#define HPVM_DCLIB_ADAPTERS_OPENCV_HPP

#include "../annotations.h"
#include "../detail/pixels.hpp"

// clang-format off

// In a snapshot a matrix has no `u`, like one over the user's own data, so that copying its header
// writes to no count. The unused bit 13 of `flags` says that it had one, and `restore` gives it one.
HPVM_MODEL(cv::Mat {
  is_filled = rows > 0 && cols > 0;
  is_owner = is_filled && (u || flags & 0x2000);
  is_continuous = flags & 0x4000;
  element = ((flags >> 3 & 511) + 1) * (0x28442211 >> (flags & 7) * 4 & 15);
  left = dataend - data;
  HPVM_REQUIRE(offsetof(rows) == offsetof(dims) + 4 && offsetof(cols) == offsetof(rows) + 4);
  HPVM_REQUIRE(dims <= 2, "is a cv::Mat with more than two dimensions, which a snapshot cannot "
                          "hold; keep its sizes and `reshape` it to two, or assign it `cv::Mat()`");
  HPVM_REQUIRE(dims >= 0 && rows >= 0 && cols >= 0);
  HPVM_REQUIRE(!is_filled || (dims == 2 && datastart && data >= datastart && left > 0 &&
                              step.buf[1] == element && cols * element <= left));
  HPVM_REQUIRE(!is_filled || rows == 1 ||
               (step.buf[0] >= 0 && step.buf[0] <= (left - cols * element) / (rows - 1)));
  HPVM_REQUIRE(!is_filled || !is_continuous || rows * cols <= left / element);
  flags HPVM_BECOMES(flags & ~0x2000 | is_owner << 13);
  datastart HPVM_WHEN(is_owner) HPVM_COUNT(dataend - datastart)
      HPVM_SHARED_ARRAY(hpvm::detail::Pixels<cv::Mat>);
  datastart HPVM_WHEN(is_filled && !is_owner) HPVM_COUNT(dataend - datastart) HPVM_BORROWS;
  data HPVM_WHEN(is_filled) HPVM_COUNT(1) HPVM_BORROWS;
  dataend HPVM_WHEN(is_filled) HPVM_BORROWS;
  datalimit HPVM_WHEN(is_filled) HPVM_BECOMES(dataend);
  data, datastart, dataend, datalimit HPVM_WHEN(!is_filled) HPVM_BECOMES(0);
  allocator, u HPVM_BECOMES(0);
  size.p HPVM_INSIDE(rows);
  step.p HPVM_INSIDE(step.buf);
});

// OpenCV 5's has its sizes and steps in itself, may have fewer than two dimensions, and has more types.
HPVM_MODEL(cv::Mat {
  is_filled = rows > 0 && cols > 0;
  is_owner = is_filled && (u || flags & 0x2000);
  is_continuous = flags & 0x4000;
  element = ((flags >> 5 & 127) + 1) * (0x4881228442211 >> (flags & 15) * 4 & 15);
  left = dataend - data;
  HPVM_REQUIRE(dims <= 2, "is a cv::Mat with more than two dimensions, which a snapshot cannot "
                          "hold; keep its sizes and `reshape` it to two, or assign it `cv::Mat()`");
  HPVM_REQUIRE(dims >= 0 && rows >= 0 && cols >= 0 && size.dims >= -1 && size.dims <= 2);
  HPVM_REQUIRE(!is_filled || (size.dims == dims && datastart && data >= datastart && left > 0 &&
                              !(flags & 16) && element && cols * element <= left));
  HPVM_REQUIRE(!is_filled || (dims == 2 ? size.p[0] == rows && size.p[1] == cols && step.p[1] == element
                              : rows == 1 && size.p[0] == cols && step.p[0] == element));
  HPVM_REQUIRE(!is_filled || rows == 1 ||
               (step.p[0] >= 0 && step.p[0] <= (left - cols * element) / (rows - 1)));
  HPVM_REQUIRE(!is_filled || !is_continuous || rows * cols <= left / element);
  flags HPVM_BECOMES(flags & ~0x2000 | is_owner << 13);
  datastart HPVM_WHEN(is_owner) HPVM_COUNT(dataend - datastart)
      HPVM_SHARED_ARRAY(hpvm::detail::Pixels<cv::Mat>);
  datastart HPVM_WHEN(is_filled && !is_owner) HPVM_COUNT(dataend - datastart) HPVM_BORROWS;
  data HPVM_WHEN(is_filled) HPVM_COUNT(1) HPVM_BORROWS;
  dataend HPVM_WHEN(is_filled) HPVM_BORROWS;
  datalimit HPVM_WHEN(is_filled) HPVM_BECOMES(dataend);
  data, datastart, dataend, datalimit HPVM_WHEN(!is_filled) HPVM_BECOMES(0);
  allocator, u HPVM_BECOMES(0);
});

// clang-format on

#endif
