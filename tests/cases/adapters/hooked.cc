// A hook may copy a modelled type whole, or field by field as if it had no model.
// library: opencv
// no libc++
#include <boost/container/static_vector.hpp>
#include <boost/container/vector.hpp>
#include <boost/interprocess/offset_ptr.hpp>
#include <boost/optional.hpp>
#include <boost/variant2/variant.hpp>
#include <opencv2/core.hpp>
#include <string>

#include "check.hpp"

struct Frame {
  cv::Mat image = cv::Mat::eye(4, 5, CV_8U);
  boost::container::vector<int> whole{1, 2}, left_out{3};
  boost::optional<int> id = 7;
  boost::container::static_vector<int, 4> few{1, 2};
  boost::variant2::variant<int, double> number = 2.5, skipped HPVM_SKIP = 3.5;
  boost::variant2::variant<std::string, int> text = 4;
  int first = 5, second = 6;
  boost::interprocess::offset_ptr<int> kept = &first, assigned, cleared = &first;
  boost::interprocess::offset_ptr<int> outside = left_out.data(), copied = whole.data() + 1;
};

template <>
void hpvm_snapshot_custom<Frame>(HpvmBuf& buf, Frame* dst_obj, Frame* original_obj) {
  const cv::Mat& image = original_obj->image;
  buf.copy_array(dst_obj->image.data, image.data, image.total());
  buf.copy_array(dst_obj->image.step.p, image.step.p, 2);
  buf.copy_array(dst_obj->image.size.p, image.size.p, 2);
  buf.copy(dst_obj->whole, original_obj->whole);
  buf.copy(dst_obj->copied, original_obj->copied);
  dst_obj->assigned = &dst_obj->second;
  dst_obj->cleared = nullptr;
}

int main() {
  const Frame frame;
  const auto snapshot = test::ok(hpvm::try_snapshot(&frame, {hpvm::Untracked::error}));
  const auto own = test::ok(hpvm::open<Frame>(snapshot.buf, snapshot.buf->total_size()));
  CHECK(own->image.rows == 4 && own->image.data != frame.image.data);
  CHECK(own->image.at<uchar>(3, 3) == 1 && own->image.at<uchar>(3, 2) == 0);
  CHECK(own->whole == frame.whole && own->left_out.empty());
  CHECK(own->id == 7 && own->few == frame.few);
  CHECK(own->number == frame.number && boost::variant2::get<0>(own->skipped) == 0);
  CHECK(boost::variant2::get<0>(own->text).empty());
  CHECK(own->kept.get() == &own->first && own->assigned.get() == &own->second);
  CHECK(!own->cleared && !own->outside && own->copied.get() == &own->whole[1]);
}
