// A snapshot travels in a Kokkos::View, and a parallel_for uses its objects.
#include "check.hpp"

#include <Kokkos_Core.hpp>
#include <vector>

struct Mesh {
  std::vector<std::vector<int>> neighbours;
  std::vector<double> heat, next;
};

namespace {

void diffuse(hpvm::Snapshot<Mesh>& snapshot, int cells) {
  const Kokkos::View<char*, Kokkos::HostSpace> on_host(reinterpret_cast<char*>(snapshot.buf),
                                                       snapshot.buf->total_size());
  const Kokkos::View<char*> bytes("snapshot", on_host.size());
  struct Root {
    Mesh* mesh;
  };
  const Kokkos::View<Root> root("root");
  Kokkos::deep_copy(bytes, on_host);
  auto* buf = reinterpret_cast<HpvmBuf*>(bytes.data());
  Kokkos::parallel_for(1, KOKKOS_LAMBDA(int) { root().mesh = use_on_device<Mesh>(buf); });
  Kokkos::parallel_for(
      cells, KOKKOS_LAMBDA(int cell) {
        Mesh& mesh = *root().mesh;
        for (const int other : mesh.neighbours[cell]) {
          mesh.next[cell] += mesh.heat[other] / 2;
        }
      });
  Kokkos::parallel_for(1, KOKKOS_LAMBDA(int) { done_use_on_device(buf); });
  Kokkos::deep_copy(on_host, bytes);
}

}  // namespace

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  constexpr int cells = 1000;
  Mesh mesh;
  for (int cell = 0; cell < cells; ++cell) {
    mesh.neighbours.push_back({(cell + 1) % cells, (cell + cells - 1) % cells});
    mesh.heat.push_back(cell);
  }
  mesh.next.resize(cells);
  auto snapshot = hpvm_do_snapshot(&mesh);
  diffuse(snapshot, cells);
  test::ok(hpvm::write_back(snapshot, &mesh));
  CHECK(mesh.next[0] == 500 && mesh.next[7] == 7);
}
