// Runs the estimator for a while, and writes a snapshot of its state to standard output.
#include <cstdio>
#include <hpvm_dclib.hpp>

#include "estimator.hpp"

int main() {
  State state;
  state.camera = std::make_shared<Camera>(Camera{"the left fisheye", Eigen::VectorXd::Ones(8)});
  for (int frame = 0; frame < 3; ++frame) {
    auto* pose = new Pose(state.camera);
    pose->update(Eigen::VectorXd::Unit(6, 0) * frame);
    state.variables.push_back(pose);
    state.clones[0.1 * frame] = pose;
    state.tracks[42].emplace_back(Eigen::VectorXf::Constant(2, 100.0F + static_cast<float>(frame)));
  }
  state.variables.push_back(new Landmark(42, state.clones.rbegin()->second));
  state.covariance.compute(4 * Eigen::MatrixXd::Identity(21, 21));

  const std::lock_guard<std::mutex> held(state.mutex);
  const auto snapshot = hpvm_do_snapshot(&state);
  const bool sent = std::fwrite(snapshot.buf, snapshot.buf->total_size(), 1, stdout) == 1;
  return sent && std::fflush(stdout) == 0 ? 0 : 1;
}
