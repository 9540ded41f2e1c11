// libraries BUNDLE DEVICE: a kernel reads and changes other libraries' types in place.
#include "check.hpp"

#include <absl/container/inlined_vector.h>

#include <array>
#include <boost/circular_buffer.hpp>
#include <boost/container/flat_map.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/dynamic_bitset.hpp>
#include <boost/interprocess/offset_ptr.hpp>
#include <boost/make_shared.hpp>
#include <boost/optional.hpp>
#include <boost/variant2/variant.hpp>
#include <nlohmann/json.hpp>
#include <opencv2/core.hpp>
#include <vector>

struct World {
  cv::Mat image = cv::Mat::eye(6, 6, CV_32S);
  cv::Mat patch = image(cv::Rect(2, 2, 3, 3));
  boost::container::small_vector<int, 2> few{1, 2}, many{1, 2, 3};
  boost::container::flat_map<int, int> table{{1, 10}, {2, 20}};
  boost::circular_buffer<int> ring{3};
  boost::dynamic_bitset<> bits{70, 5};
  boost::optional<std::vector<int>> maybe = std::vector<int>{5, 6};
  boost::variant2::variant<int, std::vector<int>> either = std::vector<int>{7};
  boost::shared_ptr<int> shared = boost::make_shared<int>(8);
  boost::interprocess::offset_ptr<int> relative = &many[2];
  absl::InlinedVector<int, 2> inlined{4, 5, 6};
  nlohmann::json settings = {1, 2, 9};
  std::array<long, 12> seen = {};
};

HPVM_KERNEL void libraries(HpvmBuf* buf) {
  World& own = *use_on_device<World>(buf);
  own.patch.at<int>(1, 0) = 11;
  own.seen = {own.image.at<int>(3, 2),
              own.few[1],
              own.many.back(),
              own.table.find(2)->second,
              own.ring.front() + own.ring.back(),
              own.bits.test(2) ? 1 : 0,
              own.maybe->back(),
              boost::variant2::get_if<1>(&own.either)->front(),
              *own.shared,
              *own.relative,
              own.inlined[2],
              *own.settings.get_ptr<nlohmann::json::array_t*>()->back().get_ptr<std::int64_t*>()};
  done_use_on_device(buf);
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  World world;
  for (const int value : {1, 2, 3, 4}) {
    world.ring.push_back(value);
  }
  auto snapshot = hpvm_do_snapshot(&world);
  const hpvm::DeviceProgram program =
      test::ok(test::ok(hpvm::Device::open(argv[2])).load_file(argv[1]));
  test::ok(program.launch("libraries", 1, snapshot));
  test::ok(hpvm::write_back(snapshot, &world));
  CHECK(world.seen == std::array<long, 12>{11, 2, 3, 20, 6, 1, 6, 7, 8, 3, 6, 9});
  CHECK(world.image.at<int>(3, 2) == 11);
}
