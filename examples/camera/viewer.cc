// Checks each filtered frame where it lies, in the filter's shared memory.
#include "frame.hpp"

int main() {
  auto filtered =
      or_exit(hpvm::Subscriber<Frame>::open("camera/filtered", {4, hpvm::WhenFull::hold_back}));
  for (int number = 0; number < frames; ++number) {
    Frame expected = capture(number);
    const std::vector<int>& rows = expected.regions[0].rows;
    for (int pixel = rows.front() * width; pixel < rows.back() * width; ++pixel) {
      expected.pixels[static_cast<std::size_t>(pixel)] ^= 255;
    }

    const hpvm::Message<Frame> frame = or_exit(filtered.take(patience));
    if (frame->number != number || frame->camera != expected.camera ||
        frame->regions[0].rows != rows || frame->pixels != expected.pixels) {
      std::fprintf(stderr, "viewer: frame %d is wrong\n", number);
      return 1;
    }
  }
  std::printf("viewer: %d frames are right, and %lu were dropped\n", frames, filtered.dropped());
}
