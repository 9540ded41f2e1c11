// An audit finds the addresses that nothing in the source gives away, and names every such field.
// flags: -fPIE
// flags: -no-pie -Wno-unused-command-line-argument
// warns: `Scene.cookie` has an address of this process
// warns: `Scene.halves.low`
// warns: `Scene.meshes[].second.blob`
// warns: `Scene.first->packed`
// warns: `Scene.first->boxed`
// warns: `Scene.wire`
// warns: `Scene.tagged` holds an address
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "check.hpp"

struct Mesh {
  unsigned char blob[24];
};

struct Node {
  std::unique_ptr<Node> next;
  std::uint64_t flag : 2, packed : 62;
  double boxed;
};

struct Scene {
  long cookie;
  struct {
    std::uint32_t low, high;
  } halves;
  std::map<int, Mesh> meshes;
  std::shared_ptr<Node> first;
  std::string wire;
  std::uintptr_t tagged;
  long id HPVM_PLAIN;
  void* handle HPVM_OPAQUE;
};

struct Ordinary {
  std::vector<std::uint64_t> hashes;
  std::vector<long> counts;
  std::vector<int> indexes;
  std::vector<double> ratios;
  std::vector<unsigned char> noise;
};

// Writes bits in a way that says nothing of the field.
void smuggle(void* place, std::uint64_t bits) {
  static void* (*volatile const copy)(void*, const void*, std::size_t) = std::memcpy;
  copy(place, &bits, sizeof bits);
}

int main() {
  const hpvm::Options strict{hpvm::Untracked::error};
  const hpvm::Options audited{hpvm::Untracked::error, true};

  Ordinary ordinary;
  std::mt19937_64 random(1);
  for (int i = 1; i < 20000; ++i) {
    ordinary.hashes.push_back(random());
    ordinary.counts.push_back(static_cast<long>(random() % 2000000000));
    ordinary.indexes.push_back(i * 7);
    ordinary.ratios.push_back(i / 3.0);
    ordinary.noise.push_back(static_cast<unsigned char>(random()));
  }
  test::ok(hpvm::try_snapshot(&ordinary, audited));

  Scene scene{};
  const auto on_heap = std::make_unique<long>();
  const auto heap = reinterpret_cast<std::uint64_t>(on_heap.get());
  const auto stack = reinterpret_cast<std::uint64_t>(&scene);
  scene.first = std::make_shared<Node>();
  scene.first->next = std::make_unique<Node>();
  scene.wire.assign(20, 'w');
  smuggle(&scene.cookie, heap);
  smuggle(&scene.halves, stack);
  smuggle(scene.meshes[4].blob + 8, stack);
  smuggle(&scene.first->next->next + 1, stack | 1);
  smuggle(&scene.first->boxed, stack | 0xFFFCUL << 48);
  smuggle(&scene.wire[3], stack);
  smuggle(&scene.id, heap);
  scene.handle = &scene;
  test::ok(hpvm::try_snapshot(&scene, strict));

  scene.tagged = stack;
  const auto refused = hpvm::try_snapshot(&scene, audited);
  CHECK(test::fails(refused, hpvm::ErrorCode::untracked_pointer, "the audit also names `Scene."));
  // The warnings are not repeated.
  test::ok(hpvm::try_snapshot(&scene, {hpvm::Untracked::keep, true}));
}
