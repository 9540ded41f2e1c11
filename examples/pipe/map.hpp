// The types that the two programs share. None of them has any serialization code.
#ifndef EXAMPLE_MAP_HPP
#define EXAMPLE_MAP_HPP

#include <Eigen/Dense>
#include <hpvm_dclib.hpp>
#include <map>
#include <string>
#include <vector>

struct Keyframe {
  Eigen::Vector3d position;
  Eigen::MatrixXd covariance;
  std::vector<Keyframe*> neighbours;
};

struct Map {
  std::string name;
  std::map<std::string, Keyframe> keyframes;
  std::vector<std::vector<float>> scans;
  Keyframe* current = nullptr;
};

#endif
