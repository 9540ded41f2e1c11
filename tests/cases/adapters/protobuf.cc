// Protobuf messages, with their adapter.
// library: protobuf
// library: newest-protobuf
// no libc++
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/timestamp.pb.h>

#include <hpvm_dclib/adapters/protobuf.hpp>
#include <memory>
#include <string>
#include <vector>

#include "check.hpp"

using google::protobuf::Timestamp;

struct Log {
  google::protobuf::Struct settings;
  std::vector<Timestamp> times;
  std::unique_ptr<Timestamp> start;
  const Timestamp* latest = nullptr;
};

hpvm::Snapshot<Log> take() {
  Log log;
  for (int i = 0; i < 20; ++i) {
    (*log.settings.mutable_fields())[std::to_string(i)].set_number_value(i);
    log.times.emplace_back().set_seconds(i);
  }
  // Its type has no field 15.
  log.start = std::make_unique<Timestamp>();
  CHECK(log.start->ParseFromString("\x08\x05\x78\x01"));
  log.latest = &log.times.back();
  return test::ok(hpvm::try_snapshot(&log, {hpvm::Untracked::error}));
}

int main() {
  test::in_new_process<Log>(take, [](const Log& log) {
    CHECK(log.settings.fields().size() == 20 && log.settings.fields().at("7").number_value() == 7);
    CHECK(log.latest == &log.times[19] && log.latest->seconds() == 19);
    CHECK(log.start->SerializeAsString() == "\x08\x05\x78\x01");
  });
  test::here([] {
    const std::unique_ptr<Log> copy(test::ok(hpvm::restore(take())));
    (*copy->settings.mutable_fields())["more"].set_string_value(std::string(100, 'm'));
    copy->times.resize(100);
    CHECK(copy->settings.fields().size() == 21 && copy->times[3].seconds() == 3);
  });
}
