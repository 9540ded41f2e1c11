// libraries FILE: saves a value of each kind of model, and a rebuilt one.
#include <boost/circular_buffer.hpp>
#include <boost/container/flat_map.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/interprocess/offset_ptr.hpp>
#include <boost/make_shared.hpp>
#include <boost/optional.hpp>
#include <boost/variant.hpp>
#include <hpvm_dclib.hpp>
#include <hpvm_dclib/adapters/abseil.hpp>
#include <nlohmann/json.hpp>
#include <opencv2/core.hpp>
#include <string>

struct Others {
  boost::optional<std::string> maybe{"here"}, none;
  boost::variant<int, std::string> either{"text"};
  boost::container::small_vector<int, 2> few{1, 2}, many{3, 4, 5};
  boost::container::flat_map<int, int> table{{6, 7}};
  boost::circular_buffer<int> ring{2};
  boost::shared_ptr<int> shared = boost::make_shared<int>(8);
  boost::interprocess::offset_ptr<int> relative = &many[1];
  cv::Mat image{1, 3, CV_8U, cv::Scalar(9)};
  nlohmann::json settings = {{"rate", 30}};
  absl::btree_set<int> rebuilt{11, 12};
};

int main(int count, char** arguments) {
  Others others;
  for (const int value : {13, 14, 15}) {
    others.ring.push_back(value);
  }
  return count == 2 && hpvm::save(hpvm_do_snapshot(&others), arguments[1]) ? 0 : 1;
}
