// boost.hpvm is what `save` wrote at commit 38a457f, with dclib-new and Boost 1.74. That release
// had no model for any of these types. The file is never written again.
#include <boost/circular_buffer.hpp>
#include <boost/container/flat_map.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/container/static_vector.hpp>
#include <boost/container/vector.hpp>
#include <boost/dynamic_bitset.hpp>
#include <boost/intrusive_ptr.hpp>
#include <boost/optional.hpp>
#include <boost/shared_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <boost/variant.hpp>
#include <memory>
#include <string>
#include <string_view>

#include "check.hpp"

struct Pose {
  float x, y;
};
struct Model : boost::intrusive_ref_counter<Model> {
  int id = 9;
};

struct Robot {
  boost::optional<Pose> goal, no_goal;
  boost::optional<int> level;
  boost::variant<int, double> reading;
  boost::container::static_vector<short, 4> steps;
  boost::container::vector<Pose> path;
  boost::container::small_vector<int, 2> few, many;
  boost::container::flat_map<int, double> costs;
  boost::circular_buffer<int> recent;
  boost::dynamic_bitset<> bits;
  boost::intrusive_ptr<Model> model;
  boost::optional<std::string> note HPVM_SKIP;
  boost::shared_ptr<int> cache HPVM_SKIP;
};

static void verify(const Robot& robot) {
  CHECK(robot.goal->y == 2 && !robot.no_goal && robot.level == 3 && !robot.note && !robot.cache);
  CHECK(boost::get<double>(robot.reading) == 4.5 && robot.steps.size() == 2 && robot.steps[1] == 6);
  CHECK(robot.path.size() == 2 && robot.path[1].x == 3 && robot.few[0] == 7 && robot.many[2] == 3);
  CHECK(robot.costs.at(2) == 0.5 && robot.recent.front() == 2 && robot.recent.back() == 4);
  CHECK(robot.bits.to_ulong() == 5 && robot.model->id == 9);
}

static void save(const char* path) {
  const auto robot = std::make_unique<Robot>();
  robot->goal = Pose{1, 2};
  robot->level = 3;
  robot->reading = 4.5;
  robot->steps = {5, 6};
  robot->path = {{1, 2}, {3, 4}};
  robot->few = {7};
  robot->many = {1, 2, 3};
  robot->costs = {{1, 0.25}, {2, 0.5}};
  robot->recent.set_capacity(3);
  for (const int number : {1, 2, 3, 4}) {
    robot->recent.push_back(number);
  }
  robot->bits = boost::dynamic_bitset<>(3, 5);
  robot->model = new Model();
  test::ok(hpvm::save(hpvm_do_snapshot(robot.get()), path));
}

static void check(const char* path) {
  const auto snapshot = test::ok(hpvm::load<Robot>(path));
  verify(*snapshot.view());
  const std::unique_ptr<Robot> restored(test::ok(hpvm::restore(snapshot)));
  verify(*restored);
  const auto again = hpvm_do_snapshot(restored.get());
  verify(*again.view());
  restored->path.resize(100);
  restored->few.resize(100);
  restored->many.resize(100);
  restored->recent.set_capacity(100);

  // The first release's schema allows any index, and the model does not.
  const int index = 2;
  std::memcpy(static_cast<void*>(&snapshot.view()->reading), &index, sizeof index);
  CHECK(test::fails(hpvm::open<Robot>(snapshot.buf, snapshot.buf->total_size()),
                    hpvm::ErrorCode::damaged, "reading"));
}

int main(int /*count*/, char** arguments) {
  (arguments[1] == std::string_view("save") ? save : check)(arguments[2]);
}
