// filter BUNDLE [DEVICE]: takes frames on a device, inverts their regions there, and publishes
// them.
#include "frame.hpp"

// One thread for each pixel.
HPVM_KERNEL void invert(HpvmBuf* from, HpvmBuf* to) {
  const Frame& input = *use_on_device<const Frame>(from);
  Frame& output = *use_on_device<Frame>(to);
  const std::size_t pixel = hpvm::global_id();
  const int row = static_cast<int>(pixel) / width;
  bool is_inside = false;
  for (const Region& region : input.regions) {
    is_inside |= region.rows.front() <= row && row < region.rows.back();
  }
  output.pixels[pixel] =
      static_cast<unsigned char>(is_inside ? 255 - input.pixels[pixel] : input.pixels[pixel]);
  if (pixel == 0) {
    output.number = input.number;
    output.regions[0].rows.front() = input.regions[0].rows.front();
    output.regions[0].rows.back() = input.regions[0].rows.back();
  }
}

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fprintf(stderr, "usage: filter BUNDLE [DEVICE]\n");
    return 2;
  }
  const auto device = or_exit(hpvm::Device::open_for(argv[1], argc > 2 ? argv[2] : ""));
  const auto program = or_exit(device.load_file(argv[1]));

  auto filtered = or_exit(hpvm::Publisher<Frame>::open("camera/filtered", {{}, device}));
  const Frame shape = capture(0);
  or_exit(filtered.set_prototype(&shape));
  or_exit(filtered.wait_for_subscribers(1, patience));

  auto raw =
      or_exit(hpvm::Subscriber<Frame>::open("camera/raw", {4, hpvm::WhenFull::hold_back, device}));
  for (int number = 0; number < frames; ++number) {
    const hpvm::Message<Frame> input = or_exit(raw.take(patience));
    hpvm::Loan<Frame> output = or_exit(filtered.borrow());
    or_exit(program.launch("invert", shape.pixels.size(), input, output));
    or_exit(filtered.publish(std::move(output)));
  }
  std::printf("filter: %lu copies to the device and %lu from it\n", raw.stats().copies,
              filtered.stats().copies);
}
