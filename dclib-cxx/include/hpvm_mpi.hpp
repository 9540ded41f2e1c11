// Sends, receives and broadcasts any object over MPI. Only programs that include this need MPI.
#ifndef HPVM_MPI_HPP
#define HPVM_MPI_HPP

#include <type_traits>

#include "hpvm_dclib.hpp"
#include "hpvm_mpi.h"

namespace hpvm::mpi {

// `snapshot` may be a view. If it cannot be sent, the receiver gets an error too.
template <class SnapshotLike>
auto send(const SnapshotLike& snapshot, int destination, int tag = 0,
          MPI_Comm comm = MPI_COMM_WORLD) -> decltype(detail::buffer_of(snapshot), Result<void>()) {
  Result<void> result;
  hpvm_mpi_send(detail::buffer_of(snapshot), destination, tag, comm, detail::Access::error(result));
  return result;
}

// Takes the snapshot too. An untracked pointer is an error.
template <class T>
Result<void> send(T* object, int destination, int tag = 0, MPI_Comm comm = MPI_COMM_WORLD) {
  Result<void> result;
  Snapshot<std::remove_cv_t<T>> snapshot;
  const hpvm_dc_mpi_channel to = hpvm_dc_mpi_with(destination, tag, comm, 0);
  if (detail::write(snapshot.buf, object, {Untracked::error}, detail::Access::error(result))) {
    hpvm_dc_mpi_write(&to, snapshot.buf, detail::Access::error(result));
  } else {
    hpvm_dc_mpi_give_up(&to);
  }
  return result;
}

// Gives a validated snapshot. `status` gets the source and the tag that have matched.
template <class T>
Result<Snapshot<T>> receive(int source = MPI_ANY_SOURCE, int tag = 0,
                            MPI_Comm comm = MPI_COMM_WORLD, const ReadOptions& options = {},
                            MPI_Status* status = nullptr) {
  Result<Snapshot<T>> result;
  const hpvm_read_options own = detail::raw(options);
  detail::Access::value(result).buf = hpvm_dc_mpi_read(hpvm_dc_mpi_with(source, tag, comm, 0),
                                                       detail::root<T, detail::Role::read>(), &own,
                                                       status, detail::Access::error(result));
  return result;
}

// Gives every rank a snapshot of the root's `*object`. On the other ranks `object` may be null.
template <class T>
Result<Snapshot<std::remove_cv_t<T>>> broadcast(T* object, int root = 0,
                                                MPI_Comm comm = MPI_COMM_WORLD,
                                                const ReadOptions& options = {}) {
  Result<Snapshot<std::remove_cv_t<T>>> result;
  HpvmBuf*& buf = detail::Access::value(result).buf;
  hpvm_error* error = detail::Access::error(result);
  const hpvm_dc_mpi_channel channel = hpvm_dc_mpi_with(root, 0, comm, 1);
  if (hpvm_dc_mpi_is(root, comm) == 0) {
    const hpvm_read_options own = detail::raw(options);
    buf = hpvm_dc_mpi_read(channel, detail::root<T, detail::Role::read>(), &own, nullptr, error);
  } else if (detail::write(buf, object, {Untracked::error}, error)) {
    hpvm_dc_mpi_write(&channel, buf, error);
  } else {
    hpvm_dc_mpi_give_up(&channel);
  }
  return result;
}

}  // namespace hpvm::mpi

#endif
