// kernels BUNDLE PEERS.cl: kernels in ordinary C++ beside the same work in OpenCL C, on the first
// OpenCL device. Both keep their data on the device, and are launched through the loader.
#include <fstream>
#include <iterator>
#include <map>
#include <string>

// NOLINTBEGIN(bugprone-suspicious-include): a bundle is built from one source.
#include "../examples/tracer/scene.cc"
#include "../examples/tracer/trace.cc"
// NOLINTEND(bugprone-suspicious-include)
#include "timing.hpp"

bool is_prime(unsigned n) {
  for (unsigned divisor = 2; divisor * divisor <= n; ++divisor) {
    if (n % divisor == 0) {
      return false;
    }
  }
  return n >= 2;
}

struct Count {
  unsigned total;
};

HPVM_KERNEL void count_primes(HpvmBuf* buf) {
  const unsigned count =
      hpvm::group_sum(is_prime(static_cast<unsigned>(hpvm::global_id())) ? 1U : 0U);
  if (hpvm::local_id() == 0) {
    __atomic_fetch_add(&use_on_device<Count>(buf)->total, count, __ATOMIC_RELAXED);
  }
}

HPVM_KERNEL void count_primes_singly(HpvmBuf* buf) {
  if (is_prime(static_cast<unsigned>(hpvm::global_id()))) {
    __atomic_fetch_add(&use_on_device<Count>(buf)->total, 1, __ATOMIC_RELAXED);
  }
}

struct Bodies {
  std::vector<float> positions, speeds;
};

HPVM_KERNEL void advance(HpvmBuf* buf) {
  Bodies& bodies = *use_on_device<Bodies>(buf);
  bodies.positions[hpvm::global_id()] += bodies.speeds[hpvm::global_id()] * 0.5F;
}

namespace {

constexpr int rounds = 7;

template <class T>
T ok(hpvm::Result<T> result) {
  bench::require(static_cast<bool>(result), "kernels", result.error().message());
  if constexpr (!std::is_void_v<T>) {
    return *std::move(result);
  }
}

struct Contenders {
  const hpvm::Device& device;
  hpvm::DeviceProgram own, peer;
};

// The two take turns, and the first round builds them.
template <class Own, class Peer>
void compare(const char* name, Own own, Peer peer) {
  bench::Best ours;
  bench::Best theirs;
  for (int round = 0; round < rounds; ++round) {
    ours.time([&] { ok(own()); });
    theirs.time([&] { ok(peer()); });
  }
  std::printf("  %-36s %9.3f %9.3f %6.2f\n", name, ours.milliseconds(), theirs.milliseconds(),
              ours.milliseconds() / theirs.milliseconds());
}

void primes(const Contenders& on, const char* name, const char* kernel) {
  const auto size = hpvm::LaunchSize(1 << 20).in_groups_of(256);
  const Count zero = {};
  const auto count = ok(on.device.upload(hpvm_do_snapshot(&zero)));
  const auto total = ok(on.device.array<unsigned>(1));
  compare(
      name, [&] { return on.own.launch(kernel, size, count); },
      [&] { return on.peer.launch(kernel, size, total); });
  unsigned theirs = 0;
  ok(total.read(&theirs, 1));
  bench::require(theirs == rounds * 82025 && ok(count.field(&Count::total).read()) == theirs, name,
                 "a count is wrong");
}

// As kernels.cl has them.
struct Node {
  Vec low, high;
  int left, right;
};

struct Surface {
  int kind;
  Vec colour;
  float number;
  int first, second;
};

struct Flat {
  std::vector<Node> nodes;
  std::vector<Surface> surfaces;
  std::map<const void*, int> indexes;

  int add(const void* original, Surface surface) {
    const auto [place, is_new] = indexes.emplace(original, static_cast<int>(surfaces.size()));
    if (is_new) {
      surfaces.push_back(surface);
    }
    return place->second;
  }

  int add(const Texture& texture) {
    const auto* checker = dynamic_cast<const Checker*>(&texture);
    return add(&texture,
               checker == nullptr
                   ? Surface{0, texture.at({}), 0, 0, 0}
                   : Surface{1, {}, checker->scale, add(*checker->even), add(*checker->odd)});
  }

  int add(const Material& material) {
    if (const auto* matte = dynamic_cast<const Matte*>(&material)) {
      return add(matte, {2, {}, 0, add(*matte->texture), 0});
    }
    if (const auto* metal = dynamic_cast<const Metal*>(&material)) {
      return add(metal, {3, metal->colour, metal->roughness, 0, 0});
    }
    return add(&material, {4, {1, 1, 1}, dynamic_cast<const Glass&>(material).index, 0, 0});
  }

  int add(const Shape& shape) {
    const std::size_t index = nodes.size();
    nodes.emplace_back();
    const auto* sphere = dynamic_cast<const Sphere*>(&shape);
    const auto* tree = dynamic_cast<const Tree*>(&shape);
    const Node node =
        tree == nullptr ? Node{sphere->centre, {sphere->radius, 0, 0}, -1, add(*sphere->material)}
                        : Node{tree->box.low, tree->box.high, add(*tree->left), add(*tree->right)};
    nodes[index] = node;
    return static_cast<int>(index);
  }
};

void tracer(const Contenders& on) {
  const hpvm::LaunchSize size = {640, 360};
  const std::size_t count = size.x * size.y;
  const int samples = 4;
  const Scene original = make_scene();
  const Picture blank = {size.x, size.y, std::vector<Pixel>(count)};
  const auto scene = ok(on.device.upload(hpvm_do_snapshot(&original)));
  const auto picture = ok(on.device.upload(hpvm_do_snapshot(&blank)));
  Flat flat;
  flat.add(*original.world);
  const auto nodes = ok(on.device.array(flat.nodes.data(), flat.nodes.size()));
  const auto surfaces = ok(on.device.array(flat.surfaces.data(), flat.surfaces.size()));
  const auto pixels = ok(on.device.array<Pixel>(count));
  compare(
      "the tracer", [&] { return on.own.launch("trace", size, scene, picture, samples); },
      [&] {
        return on.peer.launch("trace", size, nodes, surfaces, pixels, original.eye, samples);
      });
  std::vector<Pixel> ours(count);
  std::vector<Pixel> theirs(count);
  ok(ok(picture.field(&Picture::pixels).elements()).read(ours.data(), count));
  ok(pixels.read(theirs.data(), count));
  // A loop multiplies the colours in the other order.
  const auto is_close = [](Pixel a, Pixel b) {
    return std::abs(a.red - b.red) + std::abs(a.green - b.green) + std::abs(a.blue - b.blue) <= 3;
  };
  bench::require(std::equal(ours.begin(), ours.end(), theirs.begin(), is_close), "the tracer",
                 "the pictures differ");
}

void steps(const Contenders& on) {
  constexpr std::size_t count = 1 << 27;
  constexpr std::size_t some = 1 << 22;
  constexpr std::size_t few = 256;
  const auto upload = [&] {
    const Bodies original = {std::vector<float>(count), std::vector<float>(count, 1)};
    return ok(on.device.upload(hpvm_do_snapshot(&original)));
  };
  const auto bodies = upload();
  const auto own_speeds = ok(bodies.field(&Bodies::speeds).elements());
  const auto own_positions = ok(bodies.field(&Bodies::positions).elements());
  const std::vector<float> ones(some, 1);
  const auto positions = ok(on.device.array<float>(some));
  const auto speeds = ok(on.device.array(ones.data(), some));
  compare(
      "4 million bodies advance", [&] { return on.own.launch("advance", some, bodies); },
      [&] { return on.peer.launch("advance", some, positions, speeds); });
  float ours = 0;
  float theirs = 0;
  compare(
      "a step changes 1 KB of 1 GB",
      [&] {
        ok(own_speeds.write(ones.data(), few));
        ok(on.own.start("advance", few, bodies));
        return own_positions.read(&ours, 1);
      },
      [&] {
        ok(speeds.write(ones.data(), few));
        ok(on.peer.start("advance", few, positions, speeds));
        return positions.read(&theirs, 1);
      });
  bench::require(ours == rounds && theirs == rounds, "steps", "a body is out of place");
}

}  // namespace

int main(int argc, char** argv) {
  bench::require(argc == 3, "kernels", "pass the bundle and kernels.cl");
  std::ifstream file(argv[2]);
  const std::string peers(std::istreambuf_iterator<char>(file), {});
  const hpvm::Device device = ok(hpvm::Device::open_for(argv[1], "opencl"));
  const Contenders on = {device, ok(device.load_file(argv[1])), ok(device.load_source(peers))};
  std::printf("%s, %s\n  %-36s %9s %9s %6s\n", device.info().platform, device.info().name,
              "milliseconds", "C++", "OpenCL C", "ratio");
  primes(on, "primes, with a reduction", "count_primes");
  primes(on, "primes, with an atomic each", "count_primes_singly");
  tracer(on);
  steps(on);
}
