// Two versions of a message. Each can be read as the other.
#ifndef HPVM_TEST_VERSIONS_HPP
#define HPVM_TEST_VERSIONS_HPP

#include <deque>
#include <string>
#include <vector>

#include "migrate.hpp"

namespace v1 {
struct Scan {
  int number = 0;
  std::vector<float> ranges;
};
}  // namespace v1

namespace v2 {
struct Scan {
  std::string frame = "the frame of the robot's base";
  std::deque<double> distances HPVM_WAS(ranges);
  long number = 0;
};
}  // namespace v2

inline v1::Scan old_scan(int number) { return {number, {1.5F, 2.5F}}; }
inline v2::Scan new_scan(int number) { return {"laser", {1.5, 2.5}, number}; }

inline bool is(const v1::Scan& own, int number) {
  return own.number == number && own.ranges == old_scan(0).ranges;
}

inline bool is(const v2::Scan& own, int number, bool was_old = true) {
  return own.number == number && own.distances == new_scan(0).distances &&
         own.frame == (was_old ? v2::Scan().frame : "laser");
}

template <class T, class... Wanted>
bool is(hpvm::Result<hpvm::Snapshot<T>> result, Wanted... wanted) {
  const hpvm::Snapshot<T> snapshot = test::ok(std::move(result));
  return is(*snapshot.view(), wanted...);
}

#endif
