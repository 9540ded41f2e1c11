/* Snapshots over MPI, for C; in C++ this header's functions serve hpvm_mpi.hpp. It is all inline,
   so libdclib links against no MPI. A snapshot travels as its header and then pieces of its body,
   all with one tag, so it may be of any size. */
#ifndef HPVM_MPI_H
#define HPVM_MPI_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hpvm_dclib.h"

#define HPVM_DC_MPI static inline __attribute__((unused))

/* Counts are `int`s. A receiver that refuses a snapshot needs room for one piece to drop it in. */
enum hpvm_dc_mpi_limits { HPVM_DC_MPI_PIECE = 64 << 20 };

/* One side of a message, or of a broadcast from `peer`. */
typedef struct hpvm_dc_mpi_channel {
  MPI_Comm comm;
  int peer;
  int tag;
  int is_broadcast;
} hpvm_dc_mpi_channel;

/* Gives the code. The error may be null. */
HPVM_DC_MPI uint32_t hpvm_dc_mpi_fail(hpvm_error* error, uint32_t code, const char* problem,
                                      const char* more) {
  if (error) {
    error->code = code;
    (void)snprintf(error->message, sizeof error->message, "%s%s", problem, more);
  }
  return code;
}

/* MPI returns errors only on a communicator that has MPI_ERRORS_RETURN. */
HPVM_DC_MPI uint32_t hpvm_dc_mpi_check(int result, hpvm_error* error) {
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  if (result == MPI_SUCCESS) {
    return HPVM_OK;
  }
  (void)MPI_Error_string(result, text, &length);
  return hpvm_dc_mpi_fail(error, HPVM_ERROR_IO,
                          "MPI has failed; check the rank, the tag and the communicator: ", text);
}

HPVM_DC_MPI int hpvm_dc_mpi_piece(uint64_t left) {
  return left < (uint64_t)HPVM_DC_MPI_PIECE ? (int)left : (int)HPVM_DC_MPI_PIECE;
}

HPVM_DC_MPI uint32_t hpvm_dc_mpi_put(const hpvm_dc_mpi_channel* to, const void* bytes, int size,
                                     hpvm_error* error) {
  /* A broadcast only reads its root's bytes. */
  void* readable = (void*)(uintptr_t)bytes;
  return hpvm_dc_mpi_check(to->is_broadcast
                               ? MPI_Bcast(readable, size, MPI_BYTE, to->peer, to->comm)
                               : MPI_Send(bytes, size, MPI_BYTE, to->peer, to->tag, to->comm),
                           error);
}

HPVM_DC_MPI uint32_t hpvm_dc_mpi_get(const hpvm_dc_mpi_channel* from, void* bytes, int size,
                                     hpvm_error* error) {
  return hpvm_dc_mpi_check(
      from->is_broadcast
          ? MPI_Bcast(bytes, size, MPI_BYTE, from->peer, from->comm)
          : MPI_Recv(bytes, size, MPI_BYTE, from->peer, from->tag, from->comm, MPI_STATUS_IGNORE),
      error);
}

/* A header of zeros tells the receivers that there will be no snapshot, so that none waits for one.
 */
HPVM_DC_MPI void hpvm_dc_mpi_give_up(const hpvm_dc_mpi_channel* to) {
  struct hpvm_dc_header none;
  memset(&none, 0, sizeof none);
  (void)hpvm_dc_mpi_put(to, &none, (int)sizeof none, NULL);
}

HPVM_DC_MPI uint32_t hpvm_dc_mpi_write(const hpvm_dc_mpi_channel* to, const HpvmBuf* buf,
                                       hpvm_error* error) {
  hpvm_dc_parcel parcel;
  uint32_t code = hpvm_dc_pack(buf, &parcel, error);
  if (code != HPVM_OK) {
    hpvm_dc_mpi_give_up(to);
    return code;
  }
  code = hpvm_dc_mpi_put(to, &parcel.header, (int)sizeof parcel.header, error);
  const uint64_t size = parcel.header.size - sizeof parcel.header;
  for (uint64_t done = 0; done < size && code == HPVM_OK; done += HPVM_DC_MPI_PIECE) {
    code = hpvm_dc_mpi_put(to, parcel.body + done, hpvm_dc_mpi_piece(size - done), error);
  }
  hpvm_dc_release(parcel.copy);
  return code;
}

/* Narrows a wildcard to the sender and tag that have matched. Any other message is left where it
 * is. */
HPVM_DC_MPI uint32_t hpvm_dc_mpi_match(hpvm_dc_mpi_channel* from, MPI_Status* status,
                                       hpvm_error* error) {
  MPI_Status found;
  int size = 0;
  if (hpvm_dc_mpi_check(MPI_Probe(from->peer, from->tag, from->comm, &found), error) != HPVM_OK) {
    return HPVM_ERROR_IO;
  }
  from->peer = found.MPI_SOURCE;
  from->tag = found.MPI_TAG;
  if (status != NULL && status != MPI_STATUS_IGNORE) {
    *status = found;
  }
  if (from->peer == MPI_PROC_NULL) {
    return hpvm_dc_mpi_fail(error, HPVM_ERROR_CLOSED, "no snapshot comes from MPI_PROC_NULL", "");
  }
  (void)MPI_Get_count(&found, MPI_BYTE, &size);
  if (size != (int)sizeof(struct hpvm_dc_header)) {
    return hpvm_dc_mpi_fail(error, HPVM_ERROR_NOT_A_SNAPSHOT,
                            "the next MPI message is not a snapshot; ",
                            "give snapshots a tag of their own");
  }
  return HPVM_OK;
}

/* Without a buffer, the body is received and dropped, so that the sender goes on. */
HPVM_DC_MPI uint32_t hpvm_dc_mpi_read_body(const hpvm_dc_mpi_channel* from, HpvmBuf* buf,
                                           uint64_t size, hpvm_error* error) {
  char* spare = buf ? NULL : (char*)malloc((size_t)hpvm_dc_mpi_piece(size) + 1);
  uint32_t code = buf || spare ? HPVM_OK : HPVM_ERROR_OUT_OF_MEMORY;
  for (uint64_t done = 0; done < size && code == HPVM_OK; done += HPVM_DC_MPI_PIECE) {
    code = hpvm_dc_mpi_get(from, buf ? (char*)(buf + 1) + done : spare,
                           hpvm_dc_mpi_piece(size - done), error);
  }
  free(spare);
  return code;
}

HPVM_DC_MPI HpvmBuf* hpvm_dc_mpi_read(hpvm_dc_mpi_channel from, const hpvm_dc_root* root,
                                      const hpvm_read_options* options, MPI_Status* status,
                                      hpvm_error* error) {
  struct hpvm_dc_header header;
  hpvm_error ignored;
  error = error ? error : &ignored;
  if ((!from.is_broadcast && hpvm_dc_mpi_match(&from, status, error) != HPVM_OK) ||
      hpvm_dc_mpi_get(&from, &header, (int)sizeof header, error) != HPVM_OK) {
    return NULL;
  }
  if (header.magic[0] == 0 && header.size == 0) {
    (void)hpvm_dc_mpi_fail(error, HPVM_ERROR_CLOSED, "the sending rank has no snapshot to send; ",
                           "see its own error");
    return NULL;
  }
  HpvmBuf* buf = hpvm_dc_expect(&header, options, error);
  /* These two come from a header that is sound, so its size is that of the body that follows. */
  if (!buf && error->code != HPVM_ERROR_TOO_LARGE && error->code != HPVM_ERROR_OUT_OF_MEMORY) {
    return NULL;
  }
  if (hpvm_dc_mpi_read_body(&from, buf, header.size - sizeof header, error) != HPVM_OK || !buf) {
    hpvm_dc_release(buf);
    return NULL;
  }
  return hpvm_dc_accept_v2(buf, root, options, error);
}

HPVM_DC_MPI hpvm_dc_mpi_channel hpvm_dc_mpi_with(int peer, int tag, MPI_Comm comm,
                                                 int is_broadcast) {
  const hpvm_dc_mpi_channel channel = {comm, peer, tag, is_broadcast};
  return channel;
}

HPVM_DC_MPI int hpvm_dc_mpi_is(int rank, MPI_Comm comm) {
  int own = MPI_PROC_NULL;
  (void)MPI_Comm_rank(comm, &own);
  return own == rank;
}

/* Gives an hpvm_error_code. If there is no snapshot to send, the receiver gets an error too. */
HPVM_DC_MPI uint32_t hpvm_mpi_send(const HpvmBuf* buf, int destination, int tag, MPI_Comm comm,
                                   hpvm_error* error) {
  const hpvm_dc_mpi_channel to = hpvm_dc_mpi_with(destination, tag, comm, 0);
  return hpvm_dc_mpi_write(&to, buf, error);
}

HPVM_DC_MPI HpvmBuf* hpvm_dc_mpi_broadcast(HpvmBuf* buf, hpvm_dc_mpi_channel channel,
                                           const hpvm_dc_root* root,
                                           const hpvm_read_options* options, hpvm_error* error) {
  if (!hpvm_dc_mpi_is(channel.peer, channel.comm)) {
    return hpvm_dc_mpi_read(channel, root, options, NULL, error);
  }
  return hpvm_dc_mpi_write(&channel, buf, error) == HPVM_OK ? buf : NULL;
}

#undef HPVM_DC_MPI

#ifndef __cplusplus
/* Gives a validated HpvmBuf*, or null. The options, the MPI_Status and the error may be null. */
#define hpvm_mpi_receive(type, source, tag, comm, options, status, error) \
  hpvm_dc_mpi_read(hpvm_dc_mpi_with((source), (tag), (comm), 0),          \
                   HPVM_DC_SITE(read, type, __COUNTER__), (options), (status), (error))

/* Gives the root its own `buf`, and every other rank, which passes null, a new one. */
#define hpvm_mpi_broadcast(type, buf, root, comm, options, error)      \
  hpvm_dc_mpi_broadcast((buf), hpvm_dc_mpi_with((root), 0, (comm), 1), \
                        HPVM_DC_SITE(read, type, __COUNTER__), (options), (error))
#endif

#endif
