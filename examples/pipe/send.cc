// Writes a snapshot of a Map to standard output.
#include <cstdio>

#include "map.hpp"

int main() {
  Map map;
  map.name = "the warehouse, ground floor";
  Keyframe& dock = map.keyframes["dock"];
  Keyframe& aisle = map.keyframes["aisle"];
  dock = {{0, 0, 0}, Eigen::MatrixXd::Identity(6, 6) * 0.25, {&aisle}};
  aisle = {{3, 4, 0}, Eigen::MatrixXd::Identity(6, 6) * 0.5, {&dock}};
  map.scans = {{1.5F, 1.25F, 2.0F}, {4.0F, 3.5F}};
  map.current = &aisle;

  auto snapshot = hpvm_do_snapshot(&map);
  const std::size_t size = snapshot.buf->total_size();
  std::fprintf(stderr, "send:    %zu bytes\n", size);
  const bool sent = std::fwrite(&size, sizeof size, 1, stdout) == 1 &&
                    std::fwrite(snapshot.buf, size, 1, stdout) == 1 && std::fflush(stdout) == 0;
  return sent ? 0 : 1;
}
