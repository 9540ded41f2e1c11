// dclib's trips. This is the file that hetero-dc reads.
#include <hpvm_dclib.hpp>

#include "trip.hpp"

namespace bench {
namespace {

template <class T>
void require_ok(const hpvm::Result<T>& result) {
  if (!result) {
    require(false, "dclib", result.error().message());
  }
}

template <class T>
void check_copy_of(Reading* reading, const hpvm::Snapshot<T>& snapshot, const T& copy) {
  check_copy(reading, snapshot.buf->total_size(), [&] { return digest(copy); });
}

}  // namespace

template <class T>
void add_dclib_trips(T& original, Trips& trips) {
  const auto snapshot = std::make_shared<hpvm::Snapshot<T>>();
  const auto write = [&original, snapshot]() -> hpvm::Snapshot<T>& {
    require_ok(hpvm::snapshot_into(*snapshot, &original));
    return *snapshot;
  };
  add_trip(trips, Library::dclib, Measure::usable, [write](Reading* reading) {
    const hpvm::Snapshot<T>& written = write();
    const hpvm::View<T> view = written.view();
    check_copy_of(reading, written, *view);
  });
  add_trip(trips, Library::dclib, Measure::validated, [write](Reading* reading) {
    const hpvm::Snapshot<T>& written = write();
    const auto view = hpvm::open<T>(written.buf, written.buf->total_size());
    require_ok(view);
    check_copy_of(reading, written, **view);
  });
  add_trip(trips, Library::dclib, Measure::restored, [write](Reading* reading) {
    const hpvm::Snapshot<T>& written = write();
    const auto copy = hpvm::restore(written);
    require_ok(copy);
    check_copy_of(reading, written, **copy);
    delete *copy;
  });
  add_trip(trips, Library::dclib, Measure::write_back, [&original, snapshot](Reading* reading) {
    require_ok(hpvm::write_back(*snapshot, &original));
    check_copy_of(reading, *snapshot, original);
  }).prepare = [&original, write] {
    write();
    change(original);
  };
  const auto file = std::make_shared<MemoryFile>();
  for (const Measure measure : {Measure::sent, Measure::compressed}) {
    add_trip(trips, Library::dclib, measure, [write, file, measure](Reading* reading) {
      require_ok(measure == Measure::sent ? hpvm::send(file->from_start(), write())
                                          : hpvm::send_compressed(file->from_start(), write()));
      const auto received = hpvm::receive<T>(file->from_start());
      require_ok(received);
      const hpvm::View<T> view = received->view();
      check_copy(reading, reading == nullptr ? 0 : file->position(), [&] { return digest(*view); });
    });
  }
}

#define BENCH_INSTANTIATE(T) template void add_dclib_trips<T>(T&, Trips&)  // NOLINT(*-parentheses)
BENCH_FOR_EACH_TYPE(BENCH_INSTANTIATE);

}  // namespace bench
