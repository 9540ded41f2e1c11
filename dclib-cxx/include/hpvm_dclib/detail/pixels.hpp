// The HPVM_SHARED_ARRAY of `cv::Mat`. It names nothing of OpenCV's, so that any file can have it.
#ifndef HPVM_DCLIB_DETAIL_PIXELS_HPP
#define HPVM_DCLIB_DETAIL_PIXELS_HPP

#include <cstddef>

namespace hpvm::detail {

// The pixels follow a line whose last word points to their `UMatData`.
template <class Mat>
class Pixels {
  using Data = decltype(Mat::u);
  static constexpr int line = 64;
  static constexpr int owner_flag = 0x2000;

  static Data data_of(const void* pixels) { return static_cast<const Data*>(pixels)[-1]; }

 public:
  static void* allocate(std::size_t size) {
    const std::size_t lines = (size / line) + 2;
    if (lines > __INT_MAX__) {
      return nullptr;
    }
    const int sizes[] = {static_cast<int>(lines), line};
    const Data data = Mat::getStdAllocator()->allocate(2, sizes, 0, nullptr, nullptr, {}, {});
    data->data += line;
    data->size = size;
    static_cast<Data*>(static_cast<void*>(data->data))[-1] = data;
    return data->data;
  }

  static void release(void* pixels) {
    const Data data = data_of(pixels);
    data->refcount = 0;
    data->currAllocator->deallocate(data);
  }

  static void join(Mat& matrix) {
    matrix.flags &= ~owner_flag;
    matrix.u = data_of(matrix.datastart);
    ++matrix.u->refcount;
  }
};

}  // namespace hpvm::detail

#endif
