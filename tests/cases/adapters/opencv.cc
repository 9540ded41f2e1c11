// OpenCV's matrices are used in place, with no include. Regions go on sharing their pixels.
// library: opencv
// library: newest-opencv
// no libc++
#include <opencv2/core.hpp>
#include <vector>

#include "round_trip.hpp"

struct Frame {
  // The region comes before the whole.
  cv::Mat region, image, same, empty, reserved, lone_region;
  cv::Mat_<cv::Vec3f> points;
  std::vector<cv::Mat> descriptors;
  std::vector<double> samples{1, 2, 3, 4};
  cv::Mat over_samples{2, 2, CV_64F, samples.data()};
  // It has one dimension in OpenCV 5.
  cv::Mat list{std::vector<int>{5, 6, 7}, true};
  const uchar* pixel = nullptr;
};

Frame* make() {
  auto* own = new Frame();
  own->image = cv::Mat(48, 64, CV_8UC3, cv::Scalar(1, 2, 3));
  own->same = own->image;
  own->region = own->image(cv::Rect(8, 4, 5, 6));
  own->reserved = cv::Mat(1, 4, CV_32S, cv::Scalar(1));
  own->reserved.reserve(100);
  own->reserved.pop_back();
  own->lone_region = cv::Mat(cv::Mat::eye(9, 9, CV_16U)).diag();
  own->points = cv::Mat_<cv::Vec3f>(3, 1, cv::Vec3f(1, 2, 3));
  cv::Mat all;
  for (int row = 0; row < 20; ++row) {
    all.push_back(cv::Mat(1, 32, CV_8U, cv::Scalar(row)));
  }
  for (int row = 19; row >= 0; --row) {
    own->descriptors.push_back(all.row(row));
  }
  own->pixel = own->image.ptr(2, 2);
  return own;
}

void verify(const Frame& own) {
  CHECK(cv::sum(own.image) == cv::Scalar(1, 2, 3) * (48 * 64) && own.same.data == own.image.data);
  CHECK(own.region.data == own.image.ptr(4, 8) && own.region.size() == cv::Size(5, 6));
  cv::Size whole;
  cv::Point corner;
  own.region.locateROI(whole, corner);
  CHECK(whole == cv::Size(64, 48) && corner == cv::Point(8, 4) && own.pixel == own.image.ptr(2, 2));
  CHECK(own.empty.empty() && own.reserved.empty() && cv::sum(own.lone_region)[0] == 9);
  CHECK(own.points(2) == cv::Vec3f(1, 2, 3) && own.descriptors[4].at<uchar>(31) == 15);
  CHECK(own.list.total() == 3 && own.list.at<int>(2) == 7);
  CHECK(own.descriptors[0].data == own.descriptors[1].data + 32);
  CHECK(own.over_samples.ptr<double>() == own.samples.data() && own.over_samples.u == nullptr);
}

void change(Frame& own) {
  CHECK(own.image.u->refcount == 3 && own.descriptors[0].u->refcount == 20);
  CHECK(own.image.flags == cv::Mat(2, 2, CV_8UC3).flags && test::is_aligned(own.image.data, 64));
  own.image.release();
  own.same.create(100, 100, CV_32F);
  CHECK(own.region.u->refcount == 1 && cv::sum(own.region)[2] == 90);
  own.descriptors.resize(1);
  for (int row = 0; row < 30; ++row) {
    own.reserved.push_back(cv::Mat(1, 4, CV_32S, cv::Scalar(1)));
    own.points.push_back(cv::Vec3f(0, 0, 1));
  }
  CHECK(cv::sum(own.reserved)[0] == 120 && cv::sum(own.points)[2] == 39);
}

void damage_is_refused() {
  const std::unique_ptr<Frame> made(make());
  const Frame& own = *made;
  const auto is_refused = [&](const auto& field, auto step) {
    return test::is_refused(own, "Frame.image", test::adding(own, field, 0, step));
  };
  CHECK(is_refused(own.image.rows, 1) && is_refused(own.image.cols, 1));
  CHECK(is_refused(own.image.flags, 1 << CV_CN_SHIFT) && is_refused(own.image.dims, 1));
  CHECK(is_refused(own.image.step.p[0], 1L) && is_refused(own.image.data, 1L));
  CHECK(is_refused(own.image.u, 8L) && is_refused(own.image.size.p, 4));
}

void pixels_are_written_back() {
  const std::unique_ptr<Frame> own(make());
  const auto snapshot = test::strict_snapshot(*own);
  snapshot.view()->region.setTo(cv::Scalar(9, 9, 9));
  test::ok(hpvm::write_back(snapshot, own.get()));
  CHECK(own->image.at<cv::Vec3b>(4, 8)[1] == 9 && own->image.at<cv::Vec3b>(3, 8)[1] == 2);
  CHECK(own->image.u->refcount == 3);
}

// A subscriber's mapping is read-only, and OpenCV copies each header that it is given.
void a_message_is_read_in_place() {
  const std::string name = "opencv-" + std::to_string(getpid());
  auto subscriber = test::ok(hpvm::Subscriber<Frame>::open(name));
  auto publisher = test::ok(hpvm::Publisher<Frame>::open(name));
  test::ok(publisher.publish(std::unique_ptr<Frame>(make()).get()));
  verify(*test::ok(subscriber.take(std::chrono::seconds(9))));
}

struct Volume {
  cv::Mat slice, voxels;
};

int main() {
  test::round_trip<Frame>(make, verify, change);
  test::here(damage_is_refused);
  test::here(pixels_are_written_back);
  test::here(a_message_is_read_in_place);
  const Volume volume{cv::Mat(), cv::Mat(std::vector<int>{2, 2, 2}, CV_8U)};
  CHECK(test::fails(hpvm::try_snapshot(&volume), hpvm::ErrorCode::bad_object,
                    "`Volume.voxels` is a cv::Mat with more than two dimensions"));
}
