// Takes the place of zoo.hpp, with the types of other libraries that are used in place.
#ifndef HPVM_TEST_FUZZ_LIBRARIES_HPP
#define HPVM_TEST_FUZZ_LIBRARIES_HPP

#include <absl/container/inlined_vector.h>

#include <armadillo>
#include <boost/circular_buffer.hpp>
#include <boost/container/flat_map.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/container/static_vector.hpp>
#include <boost/dynamic_bitset.hpp>
#include <boost/interprocess/offset_ptr.hpp>
#include <boost/intrusive_ptr.hpp>
#include <boost/make_shared.hpp>
#include <boost/optional.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <boost/variant.hpp>
#include <boost/variant2/variant.hpp>
#include <boost/weak_ptr.hpp>
#include <memory>
#include <nlohmann/json.hpp>
#include <opencv2/core.hpp>
#include <string>

namespace zoo {

struct Counted : boost::intrusive_ref_counter<Counted> {
  std::string name;
};

struct Zoo {
  boost::optional<std::string> maybe;
  boost::variant<int, std::string> either;
  boost::variant2::variant<int, std::string> other;
  boost::container::small_vector<std::string, 2> few, many;
  boost::container::static_vector<std::string, 2> fixed;
  boost::container::flat_map<int, std::string> table;
  absl::InlinedVector<std::string, 1> inlined, allocated;
  boost::circular_buffer<std::string> ring;
  boost::dynamic_bitset<> bits;
  boost::shared_ptr<std::string> shared, same;
  boost::weak_ptr<std::string> weak;
  boost::intrusive_ptr<Counted> counted, also_counted;
  boost::interprocess::offset_ptr<std::string> relative;
  cv::Mat image, region;
  arma::mat small, large;
  arma::mat::fixed<5, 5> square{arma::fill::eye};
  nlohmann::json settings;
};

inline std::unique_ptr<Zoo> make() {
  const std::string text(20, 't');
  auto own = std::make_unique<Zoo>();
  own->maybe = text, own->either = text, own->other = text;
  own->few = {text}, own->many = {text, "a", "b"}, own->fixed = {text};
  own->table = {{1, text}, {2, "c"}};
  own->inlined = {text}, own->allocated = {text, "d"};
  own->ring.set_capacity(3);
  for (const std::string& element : {text, text, text, text}) {
    own->ring.push_back(element);
  }
  own->ring.pop_front();
  own->bits.resize(70, true);
  own->weak = own->shared = own->same = boost::make_shared<std::string>(text);
  own->counted = own->also_counted = new Counted();
  own->relative = &own->many[1];
  own->image = cv::Mat::eye(4, 4, CV_16S);
  own->region = own->image(cv::Rect(1, 1, 2, 2));
  own->small.eye(2, 2), own->large.eye(3, 6);
  own->settings = {{"list", {1, 2.5, text, true}}, {"bytes", nlohmann::json::binary({1})}};
  return own;
}

class Digest {
 public:
  std::uint64_t value = 0;

  template <class... Values>
  void add(const Values&... values) {
    (one(values), ...);
  }

 private:
  void one(std::uint64_t number) { value = (value * 31) + number; }
  void one(int number) { one(static_cast<std::uint64_t>(number)); }
  void one(double number) { one(std::hash<double>()(number)); }
  void one(const std::string& text) { one(std::hash<std::string>()(text)); }
  void one(const std::pair<int, std::string>& pair) { add(pair.first, pair.second); }

  void one(const cv::Mat& image) {
    for (int row = 0; image.cols > 0 && row < std::min(image.rows, 100); ++row) {
      const std::size_t size = static_cast<std::size_t>(image.cols) * image.elemSize();
      one(std::string(image.ptr<char>(row), size));
    }
  }

  void one(const nlohmann::json& json) {
    if (json.is_string()) {
      one(json.get_ref<const std::string&>());
    } else if (json.is_binary()) {
      one(std::string(json.get_binary().begin(), json.get_binary().end()));
    } else if (json.is_structured()) {
      std::for_each(json.begin(), json.end(), [this](const auto& inner) { one(inner); });
    }
  }

  template <class Range>
  auto one(const Range& range) -> decltype(void(range.begin())) {
    std::for_each(range.begin(), range.end(), [this](const auto& inner) { this->one(inner); });
  }
};

inline std::uint64_t digest(const Zoo& own) {
  Digest sum;
  const auto add = [&](const auto& value) { sum.add(value); };
  boost::apply_visitor(add, own.either);
  boost::variant2::visit(add, own.other);
  sum.add(own.maybe.value_or(""), own.few, own.many, own.fixed, own.table, own.inlined);
  sum.add(own.allocated, own.ring, own.bits.count(), own.image, own.region, own.settings);
  sum.add(own.small, own.large, own.square, own.relative ? 1 : 0);
  for (const auto& pointer : {own.shared, own.same, own.weak.lock()}) {
    sum.add(pointer ? *pointer : "");
  }
  for (const Counted* pointer : {own.counted.get(), own.also_counted.get()}) {
    sum.add(pointer != nullptr ? pointer->name : "");
  }
  return sum.value;
}

inline void rework(Zoo& own) {
  const std::string text(30, 'r');
  own.maybe = text, own.either = text, own.other = 1;
  for (int key = 0; key < 4; ++key) {
    own.few.push_back(text), own.many.push_back(text), own.ring.push_back(text);
    own.inlined.push_back(text), own.allocated.push_back(text);
    own.table[key] = text;
    own.bits.push_back(true);
  }
  own.fixed.resize(2);
  own.shared.reset(), own.counted.reset();
  own.image.create(5, 5, CV_8U);
  own.settings = nlohmann::json::array({own.settings});
}

inline void free_borrowed(const Zoo& /*restored*/) {}

}  // namespace zoo

#endif
