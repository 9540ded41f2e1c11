// Other libraries' types, and types that are stored in another form, hold what has changed.
#include <boost/circular_buffer.hpp>
#include <boost/container/flat_map.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/make_shared.hpp>
#include <boost/multi_index/sequenced_index.hpp>
#include <boost/multi_index_container.hpp>
#include <boost/optional.hpp>
#include <boost/variant.hpp>
#include <opencv2/core.hpp>

#include <hpvm_dclib/adapters/boost.hpp>

#include "migrate.hpp"

using InSequence = boost::multi_index::indexed_by<boost::multi_index::sequenced<>>;

template <class Point>
struct Holders {
  boost::optional<Point> maybe;
  boost::variant<int, Point> either;
  boost::container::small_vector<Point, 2> few, many;
  boost::container::flat_map<int, Point> sorted;
  boost::circular_buffer<Point> recent;
  boost::shared_ptr<Point> shared, again;
  boost::multi_index_container<Point, InSequence> rebuilt;
};

namespace v1 {
struct Point {
  float x;
};
struct Frame {
  Holders<Point> holders;
  cv::Mat image, part;
  cv::Point2f centre;
};
}  // namespace v1

namespace v2 {
struct Point {
  std::string label = "a label that is not a short one";
  double x = 0;
};
struct Frame {
  cv::Point2d centre;
  cv::Mat mask, part, image;
  boost::container::small_vector<int, 3> added;
  Holders<Point> holders;
};
}  // namespace v2

int main() {
  v1::Frame frame;
  Holders<v1::Point>& old = frame.holders;
  old.maybe = v1::Point{1};
  old.either = v1::Point{2};
  old.few = {{3}};
  old.many = {{4}, {5}, {6}};
  old.sorted[7] = {7};
  old.recent.set_capacity(2);
  for (const float x : {7.F, 8.F, 9.F}) {
    old.recent.push_back({x});
  }
  old.shared = old.again = boost::make_shared<v1::Point>(v1::Point{10});
  old.rebuilt.push_back({11});
  frame.image = cv::Mat::eye(4, 4, CV_32F);
  frame.part = frame.image(cv::Rect(1, 1, 2, 2));
  frame.centre = {0.5F, 1.5F};

  const auto migrated = test::ok(test::as<v2::Frame>(frame));
  const std::unique_ptr<v2::Frame> own(test::ok(hpvm::restore(migrated)));
  const Holders<v2::Point>& now = own->holders;
  const auto is = [](const v2::Point& point, double x) {
    return point.x == x && point.label == v2::Point().label;
  };
  CHECK(is(*now.maybe, 1) && is(boost::get<v2::Point>(now.either), 2));
  CHECK(is(now.few.at(0), 3) && is(now.many.at(2), 6) && is(now.sorted.at(7), 7));
  CHECK(now.recent.full() && is(now.recent[0], 8) && is(now.recent[1], 9));
  CHECK(now.shared == now.again && is(*now.shared, 10) && is(now.rebuilt.front(), 11));
  CHECK(cv::trace(own->image)[0] == 4 && own->part.data == own->image.ptr(1, 1));
  CHECK(own->mask.empty() && own->added.empty() && own->centre == cv::Point2d(0.5, 1.5));
  own->mask.create(2, 2, CV_8U);
  own->added.assign(9, 1);
}
