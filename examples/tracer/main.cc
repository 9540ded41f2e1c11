// tracer BUNDLE PICTURE.ppm [DEVICE]: renders a scene on a device, and checks it against the host.
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "scene.hpp"

namespace {

constexpr std::size_t width = 640;
constexpr std::size_t height = 360;
constexpr int samples = 4;

template <class T>
T or_exit(hpvm::Result<T> result) {
  if (!result) {
    std::fprintf(stderr, "%s\n", result.error().message());
    std::exit(1);
  }
  if constexpr (!std::is_void_v<T>) {
    return *std::move(result);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fprintf(stderr, "usage: tracer BUNDLE PICTURE.ppm [DEVICE]\n");
    return 2;
  }
  const Scene original = make_scene();
  const Picture blank = {width, height, std::vector<Pixel>(width * height)};
  const auto scene = hpvm_do_snapshot(&original);
  auto picture = hpvm_do_snapshot(&blank);

  const hpvm::Device device = or_exit(hpvm::Device::open_for(argv[1], argc > 3 ? argv[3] : ""));
  const hpvm::DeviceProgram program = or_exit(device.load_file(argv[1]));
  or_exit(program.launch("trace", {width, height}, scene, picture, samples));

  const auto rendered = picture.view();
  std::ofstream file(argv[2], std::ios::binary);
  file << "P6\n" << width << ' ' << height << "\n255\n";
  file.write(reinterpret_cast<const char*>(rendered->pixels.data()),
             width * height * sizeof(Pixel));
  if (!file.flush()) {
    std::perror(argv[2]);
    return 1;
  }

  const auto host_picture = hpvm_do_snapshot(&blank);
  const auto scene_view = scene.view();
  const auto expected = host_picture.view();
  hpvm::run_on_host({width, height}, trace, scene.buf, host_picture.buf, samples);
  std::size_t different = 0;
  for (std::size_t i = 0; i < width * height; ++i) {
    const Pixel a = rendered->pixels[i];
    const Pixel b = expected->pixels[i];
    different += a.red != b.red || a.green != b.green || a.blue != b.blue ? 1 : 0;
  }
  std::printf("%s: %zu of %zu pixels differ from the host's\n", device.info().name, different,
              width * height);
  return different == 0 ? 0 : 1;
}
