// ranks MEBIBYTES, on two ranks, passes graphs both ways. One is of that size.
#include <hpvm_mpi.hpp>
#include <memory>

#include "large.hpp"

using hpvm::ErrorCode;

struct Loose {
  const int* outside;
};

static void first_rank(std::size_t size) {
  const Large small(1);
  test::ok(hpvm::mpi::send(&small, 1, 7));
  test::ok(hpvm::mpi::send(hpvm_do_snapshot(&small), 1));
  test::ok(hpvm::mpi::send(&small, 1));
  const int outside = 0;
  const Loose loose{&outside};
  CHECK(test::fails(hpvm::mpi::send(&loose, 1), ErrorCode::untracked_pointer, "`Loose.outside`"));
  CHECK(MPI_Send(&outside, 1, MPI_INT, 1, 0, MPI_COMM_WORLD) == MPI_SUCCESS);
  test::ok(hpvm::mpi::send(std::make_unique<Large>(size).get(), 1));
  CHECK(test::fails(hpvm::mpi::send(&small, 9), ErrorCode::io, "MPI has failed"));
}

// After each refusal, the next message can still be read.
static void second_rank(std::size_t size) {
  MPI_Status status;
  const auto first =
      test::ok(hpvm::mpi::receive<Large>(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, {}, &status));
  first.view()->check(1);
  CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == 7);
  CHECK(test::fails(hpvm::mpi::receive<Loose>(0), ErrorCode::wrong_type, "holds `Large`"));
  CHECK(test::fails(hpvm::mpi::receive<Large>(0, 0, MPI_COMM_WORLD, {1000}), ErrorCode::too_large,
                    "max_size"));
  CHECK(test::fails(hpvm::mpi::receive<Loose>(0), ErrorCode::closed, "no snapshot to send"));
  CHECK(test::fails(hpvm::mpi::receive<Large>(0), ErrorCode::not_a_snapshot, "a tag of their own"));
  int number = 1;
  CHECK(MPI_Recv(&number, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) == MPI_SUCCESS &&
        number == 0);
  const auto large = test::ok(hpvm::mpi::receive<Large>());
  large.view()->check(size);
}

int main(int count, char** arguments) {
  int rank = 0;
  CHECK(MPI_Init(&count, &arguments) == MPI_SUCCESS && count == 2);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::size_t size = std::strtoul(arguments[1], nullptr, 10);
  rank == 0 ? first_rank(size) : second_rank(size);

  const auto own = rank == 1 ? std::make_unique<Large>(size) : nullptr;
  const auto everywhere = test::ok(hpvm::mpi::broadcast(own.get(), 1));
  everywhere.view()->check(size);
  const Loose loose{&rank};
  CHECK(!hpvm::mpi::broadcast(&loose));
  return MPI_Finalize();
}
