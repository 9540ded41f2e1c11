/* On two ranks, sends a graph one way and broadcasts it back. */
#include <hpvm_mpi.h>

#include "check.h"

struct Word {
  const char* text HPVM_STRING;
};

int main(int count, char** arguments) {
  int rank = 0;
  hpvm_error error;
  const struct Word word = {"over"};
  HpvmBuf* buf = NULL;
  CHECK(MPI_Init(&count, &arguments) == MPI_SUCCESS &&
        MPI_Comm_rank(MPI_COMM_WORLD, &rank) == MPI_SUCCESS);
  if (rank == 0) {
    CHECK(hpvm_mpi_send(hpvm_do_snapshot(&word), 1, 3, MPI_COMM_WORLD, &error) == HPVM_OK);
  } else {
    buf = hpvm_mpi_receive(struct Word, 0, 3, MPI_COMM_WORLD, NULL, NULL, &error);
  }
  buf = hpvm_mpi_broadcast(struct Word, buf, 1, MPI_COMM_WORLD, NULL, NULL);
  CHECK(buf != NULL && strcmp(use_on_device(struct Word, buf)->text, "over") == 0);
  return MPI_Finalize();
}
