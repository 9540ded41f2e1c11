// A pointer that is HPVM_BY_NAME leads to the reader's global of the same name, or into it.
#include <array>
#include <map>
#include <thread>
#include <vector>

#include "check.hpp"

// No snapshot could hold one.
struct State {
  std::thread worker;
  int number = 0;
};

struct Other {
  double weight = 0;
};

struct Special : Other, State {};

State idle;
static State moving;
Special special;
State table[2][3];
std::array<Special, 4> row;

struct Settings {
  int level = 0;
  State first, second;
  static inline State shared;
} settings;

State& lazy() {
  static State own;
  return own;
}

std::vector<const State*> all() {
  return {&idle,   &moving, &special, &table[1][2], &row[3], &settings.second, &Settings::shared,
          &lazy(), nullptr};
}

struct Robot {
  const State* state HPVM_BY_NAME = &moving;
  State& home HPVM_BY_NAME = idle;
  const void* anything HPVM_BY_NAME = &settings;
  std::vector<const State*> history HPVM_BY_NAME = all();
  std::map<const State*, int> visits HPVM_BY_NAME;
};

int main() {
  test::in_new_process<Robot>(
      [] {
        Robot robot;
        for (const State* state : all()) {
          robot.visits.emplace(state, static_cast<int>(robot.visits.size()));
        }
        return test::ok(hpvm::try_snapshot(&robot, {hpvm::Untracked::null}));
      },
      [](const Robot& robot) {
        CHECK(robot.state == &moving && &robot.home == &idle && robot.anything == &settings);
        CHECK(robot.history == all());
        for (std::size_t i = 0; i < all().size(); ++i) {
          CHECK(robot.visits.at(all()[i]) == static_cast<int>(i));
        }
      });
  test::here([] {
    const State local;
    Robot robot;
    robot.state = &local;
    CHECK(test::fails(hpvm::try_snapshot(&robot, {hpvm::Untracked::error}),
                      hpvm::ErrorCode::untracked_pointer, "`Robot.state` points to"));
  });
}
