// What the camera, the filter and the viewer pass on. Start the three in any order.
#ifndef EXAMPLE_FRAME_HPP
#define EXAMPLE_FRAME_HPP

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <hpvm_dclib.hpp>
#include <string>
#include <vector>

struct Region {
  std::string label;
  std::vector<int> rows;
};

struct Frame {
  int number = 0;
  std::string camera;
  std::vector<Region> regions;
  std::vector<unsigned char> pixels;
};

constexpr int width = 320;
constexpr int height = 240;
constexpr int frames = 30;
constexpr std::chrono::seconds patience{60};

inline Frame capture(int number) {
  Frame frame{number, "the left one of the front pair", {{"lane", {number, number + 100}}}, {}};
  for (int pixel = 0; pixel < width * height; ++pixel) {
    frame.pixels.push_back(static_cast<unsigned char>(pixel % width + number));
  }
  return frame;
}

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

#endif
