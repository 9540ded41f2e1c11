// A visual mapping system's state, in the types that such systems are written with.
#ifndef EXAMPLES_MAPPING_ATLAS_HPP
#define EXAMPLES_MAPPING_ATLAS_HPP

#include <absl/container/flat_hash_map.h>

#include <Eigen/Geometry>
#include <boost/shared_ptr.hpp>
#include <boost/weak_ptr.hpp>
#include <hpvm_dclib.hpp>
#include <hpvm_dclib/adapters/abseil.hpp>
#include <nlohmann/json.hpp>
#include <opencv2/core.hpp>
#include <vector>

struct Keyframe {
  int id = 0;
  Eigen::Isometry3d pose = Eigen::Isometry3d::Identity();
  cv::Mat image;
  // The part of the image that is tracked. It shares the image's pixels.
  cv::Mat patch;
  std::vector<cv::KeyPoint> keypoints;
  // One row for each keypoint.
  cv::Mat descriptors;
  boost::shared_ptr<Keyframe> parent;
  std::vector<boost::weak_ptr<Keyframe>> children;
};

struct Atlas {
  nlohmann::json settings;
  std::vector<boost::shared_ptr<Keyframe>> keyframes;
  // The keyframes in which each visual word has been seen.
  absl::flat_hash_map<int, std::vector<boost::shared_ptr<Keyframe>>> by_word;
};

#endif
