// Reads the estimator's state from standard input and works on it. This program never constructs a
// Variable itself.
#include <cstring>
#include <hpvm_dclib.hpp>
#include <iostream>
#include <iterator>

#include "estimator.hpp"

int main() {
  const std::string bytes{std::istreambuf_iterator<char>(std::cin), {}};
  auto* buf = static_cast<HpvmBuf*>(hpvm_aligned_alloc(64, bytes.size()));
  if (buf == nullptr || bytes.size() < sizeof(HpvmBuf)) {
    std::cerr << "resume: no snapshot arrived\n";
    return 1;
  }
  std::memcpy(buf, bytes.data(), bytes.size());

  State& state = *use_on_device<State>(buf);
  {
    const std::lock_guard<std::mutex> held(state.mutex);
    for (Variable* variable : state.variables) {
      variable->update(Eigen::VectorXd::Zero(variable->value().rows()));
      std::cout << variable->describe() << ", drift " << variable->drift() << '\n';
    }
    const Pose* newest = state.clones.rbegin()->second;
    const std::shared_ptr<Camera> camera = newest->camera();
    std::cout << std::boolalpha << "the newest clone is the third variable: "
              << (newest == dynamic_cast<Pose*>(state.variables[2])) << '\n'
              << "the camera has " << camera.use_count() << " owners\n"
              << "feature 42 was last at " << state.tracks.at(42).back().transpose() << '\n'
              << "a solve gives " << state.covariance.solve(Eigen::VectorXd::Ones(21)).sum()
              << '\n';
  }
  done_use_on_device(buf);
  hpvm_free(buf);
}
