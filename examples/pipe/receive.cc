// Reads a snapshot of a Map from standard input, and uses it where it lands.
#include <cstdio>
#include <cstdlib>

#include "map.hpp"

int main() {
  constexpr std::size_t alignment = 64;
  std::size_t size = 0;
  if (std::fread(&size, sizeof size, 1, stdin) != 1) {
    std::fputs("receive: no snapshot arrived\n", stderr);
    return 1;
  }
  auto* buf = static_cast<HpvmBuf*>(hpvm_aligned_alloc(alignment, size));
  if (buf == nullptr || std::fread(buf, size, 1, stdin) != 1) {
    std::fputs("receive: the snapshot is cut short\n", stderr);
    return 1;
  }

  const Map& map = *use_on_device<Map>(buf);
  const Keyframe& here = *map.current;
  const Keyframe& next = *here.neighbours.front();
  std::printf("receive: \"%s\" with %zu keyframes and %zu scans\n", map.name.c_str(),
              map.keyframes.size(), map.scans.size());
  std::printf("receive: the current keyframe has covariance trace %g, and is %g m from the %s\n",
              here.covariance.trace(), (here.position - next.position).norm(),
              &next == &map.keyframes.at("dock") ? "dock" : "unknown");
  done_use_on_device(buf);
  hpvm_free(buf);
}
