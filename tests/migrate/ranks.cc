// Of two ranks, the first has the old type and the second has the new one.
#include <hpvm_mpi.hpp>

#include "versions.hpp"

using test::ok;

int main(int count, char** arguments) {
  int rank = 0;
  CHECK(MPI_Init(&count, &arguments) == MPI_SUCCESS);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const hpvm::ReadOptions options = test::migrating();
  if (rank == 0) {
    const v1::Scan old = old_scan(1);
    ok(hpvm::mpi::send(&old, 1));
    ok(hpvm::mpi::send(&old, 1));
    CHECK(is(hpvm::mpi::broadcast<v1::Scan>(nullptr, 1, MPI_COMM_WORLD, options), 2));
  } else {
    const v2::Scan own = new_scan(2);
    CHECK(test::fails(hpvm::mpi::receive<v2::Scan>(0), hpvm::ErrorCode::wrong_type, "migrate"));
    CHECK(is(hpvm::mpi::receive<v2::Scan>(0, 0, MPI_COMM_WORLD, options), 1));
    CHECK(is(hpvm::mpi::broadcast(&own, 1), 2, false));
  }
  return MPI_Finalize();
}
