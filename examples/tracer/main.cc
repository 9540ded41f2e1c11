// tracer BUNDLE PICTURE.ppm [DEVICE]: renders a scene on a device, and checks it against the host.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "scene.hpp"

namespace {

constexpr std::size_t width = 640;
constexpr std::size_t height = 360;
constexpr int bounces = 4;

std::unique_ptr<Node> build_tree(std::vector<const Sphere*> spheres, const Node* parent) {
  auto node = std::make_unique<Node>();
  node->parent = parent;
  node->low = node->high = spheres.front()->centre;
  for (const Sphere* sphere : spheres) {
    for (float Vec::* axis : {&Vec::x, &Vec::y, &Vec::z}) {
      node->low.*axis = std::min(node->low.*axis, sphere->centre.*axis - sphere->radius);
      node->high.*axis = std::max(node->high.*axis, sphere->centre.*axis + sphere->radius);
    }
  }
  if (spheres.size() <= 3) {
    node->spheres = std::move(spheres);
    return node;
  }
  const auto [left, right] = std::minmax_element(
      spheres.begin(), spheres.end(), [](auto* a, auto* b) { return a->centre.x < b->centre.x; });
  const auto [front, back] = std::minmax_element(
      spheres.begin(), spheres.end(), [](auto* a, auto* b) { return a->centre.z < b->centre.z; });
  const bool is_wide =
      (*right)->centre.x - (*left)->centre.x > (*back)->centre.z - (*front)->centre.z;
  float Vec::* axis = is_wide ? &Vec::x : &Vec::z;
  const auto middle = spheres.begin() + static_cast<std::ptrdiff_t>(spheres.size() / 2);
  std::nth_element(spheres.begin(), middle, spheres.end(),
                   [&](auto* a, auto* b) { return a->centre.*axis < b->centre.*axis; });
  node->left = build_tree({spheres.begin(), middle}, node.get());
  node->right = build_tree({middle, spheres.end()}, node.get());
  return node;
}

// A spiral of small spheres around a large mirror, on a planet.
Scene make_scene() {
  Scene scene;
  scene.eye = {0, 3.4F, -12};
  scene.materials = {{{0.5F, 0.5F, 0.48F}, 0},    {{0.9F, 0.9F, 0.9F}, 0.9F},
                     {{0.8F, 0.1F, 0.08F}, 0.1F}, {{0.9F, 0.65F, 0.2F}, 0.6F},
                     {{0.1F, 0.3F, 0.8F}, 0.1F},  {{0.1F, 0.55F, 0.25F}, 0}};
  scene.lights = {{Vec{-1, 1.5F, -0.8F}.unit(), {0.9F, 0.85F, 0.75F}},
                  {Vec{1, 0.8F, -0.3F}.unit(), {0.2F, 0.22F, 0.3F}}};
  const float planet = 200;
  scene.spheres = {{{0, -planet, 0}, planet, &scene.materials[0]},
                   {{0, 1.6F, 0}, 1.6F, &scene.materials[1]}};
  for (std::size_t i = 0; i < 300; ++i) {
    const float angle = 2.39996F * static_cast<float>(i);
    const float distance = std::sqrt(4 + 0.3F * static_cast<float>(i));
    const float radius = 0.18F + 0.04F * static_cast<float>(i % 5);
    const Vec centre = {distance * std::cos(angle), radius - distance * distance / (2 * planet),
                        distance * std::sin(angle)};
    scene.spheres.push_back({centre, radius, &scene.materials[2 + i % 4]});
  }
  std::vector<const Sphere*> all;
  all.reserve(scene.spheres.size());
  for (const Sphere& sphere : scene.spheres) {
    all.push_back(&sphere);
  }
  scene.root = build_tree(std::move(all), nullptr);
  return scene;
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

  const hpvm::Device device = or_exit(hpvm::Device::open(argc > 3 ? argv[3] : ""));
  const hpvm::DeviceProgram program = or_exit(device.load_file(argv[1]));
  or_exit(program.launch("trace", {width, height}, scene, picture, bounces));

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
  hpvm::run_on_host({width, height}, trace, scene.buf, host_picture.buf, bounces);
  std::size_t different = 0;
  for (std::size_t i = 0; i < width * height; ++i) {
    const Pixel a = rendered->pixels[i];
    const Pixel b = expected->pixels[i];
    different += a.red != b.red || a.green != b.green || a.blue != b.blue ? 1 : 0;
  }
  std::printf("%s: %zu of %zu pixels differ from the host's\n", device.info().name, different,
              width * height);
  // OpenCL lets a device round its quotients and roots otherwise, which can move an edge.
  return different <= width * height / 1000 ? 0 : 1;
}
