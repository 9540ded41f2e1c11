// The state of a visual-inertial estimator, in the style of such programs. It knows nothing of
// snapshots.
#ifndef EXAMPLE_ESTIMATOR_HPP
#define EXAMPLE_ESTIMATOR_HPP

#include <Eigen/Dense>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

class Variable {
 public:
  explicit Variable(int size) : value_(Eigen::MatrixXd::Zero(size, 1)), first_estimate_(value_) {}
  virtual ~Variable() = default;

  virtual std::string describe() const = 0;
  virtual void update(const Eigen::VectorXd& step) { value_ += step; }

  const Eigen::MatrixXd& value() const { return value_; }
  double drift() const { return (value_ - first_estimate_).norm(); }

 private:
  Eigen::MatrixXd value_;
  Eigen::MatrixXd first_estimate_;
};

struct Camera {
  std::string model;
  Eigen::VectorXd intrinsics;
};

class Pose : public Variable {
 public:
  explicit Pose(std::shared_ptr<Camera> camera) : Variable(6), camera_(std::move(camera)) {}
  std::string describe() const override { return "pose seen by " + camera_->model; }
  const std::shared_ptr<Camera>& camera() const { return camera_; }

 private:
  std::shared_ptr<Camera> camera_;
};

class Landmark : public Variable {
 public:
  Landmark(std::size_t feature, Pose* anchor) : Variable(3), feature_(feature), anchor_(anchor) {}
  std::string describe() const override { return "landmark " + std::to_string(feature_); }
  // A step is given in the anchor's frame.
  void update(const Eigen::VectorXd& step) override {
    Variable::update(step + anchor_->value().topRows(3));
  }

 private:
  std::size_t feature_;
  Pose* anchor_;
};

class State {
 public:
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    for (Variable* variable : variables) {
      delete variable;
    }
  }

  std::vector<Variable*> variables;
  std::map<double, Pose*> clones;  // by time; these are among the variables
  std::unordered_map<std::size_t, std::vector<Eigen::VectorXf>> tracks;
  std::shared_ptr<Camera> camera;
  Eigen::LLT<Eigen::MatrixXd> covariance;
  std::mutex mutex;
};

#endif
