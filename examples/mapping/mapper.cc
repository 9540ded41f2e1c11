// Adds keyframes to the atlas in a file, which it starts if there is none:
//
//     mapper FILE COUNT
//
// Two runs of 5 keyframes print the same as one of 10.
#include <boost/make_shared.hpp>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

#include "atlas.hpp"

namespace {

// A camera that sees noise, and moves along a curve.
void add_keyframe(Atlas& atlas) {
  const auto frame = boost::make_shared<Keyframe>();
  const nlohmann::json& camera = atlas.settings.at("camera");
  frame->id = static_cast<int>(atlas.keyframes.size());
  cv::RNG random(static_cast<std::uint64_t>(frame->id) + 1);
  frame->image.create(camera.at("height").get<int>(), camera.at("width").get<int>(), CV_8UC1);
  random.fill(frame->image, cv::RNG::UNIFORM, 0, 256);
  frame->patch = frame->image(cv::Rect(16, 16, 32, 32));
  for (int index = 0; index < atlas.settings.at("features").get<int>(); ++index) {
    const int x = random.uniform(0, frame->image.cols - 32);
    const int y = random.uniform(0, frame->image.rows);
    frame->keypoints.emplace_back(static_cast<float>(x), static_cast<float>(y), 7.0F);
    frame->descriptors.push_back(frame->image(cv::Rect(x, y, 32, 1)));
    atlas.by_word[frame->descriptors.at<uchar>(index, 0)].push_back(frame);
  }
  if (!atlas.keyframes.empty()) {
    frame->parent = atlas.keyframes.back();
    frame->parent->children.emplace_back(frame);
    frame->pose = frame->parent->pose * Eigen::Translation3d(1, 0, 0) *
                  Eigen::AngleAxisd(0.1, Eigen::Vector3d::UnitZ());
  }
  atlas.keyframes.push_back(frame);
}

void print(const Atlas& atlas) {
  for (const auto& frame : atlas.keyframes) {
    const auto& seen_in = atlas.by_word.at(frame->descriptors.at<uchar>(0, 0));
    const auto child = frame->children.empty() ? nullptr : frame->children.front().lock();
    std::printf("keyframe %d at x = %.3f: patch %.0f, child %d, first word in %zu from %d on\n",
                frame->id, frame->pose.translation().x(), cv::sum(frame->patch)[0],
                child ? child->id : -1, seen_in.size(), seen_in.front()->id);
  }
}

int fail(const hpvm::Error& error) {
  std::fprintf(stderr, "mapper: %s\n", error.message());
  return 1;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) {
    std::fputs("usage: mapper FILE COUNT\n", stderr);
    return 2;
  }
  auto atlas = std::make_unique<Atlas>();
  atlas->settings = {{"camera", {{"width", 320}, {"height", 240}}}, {"features", 50}};
  if (std::filesystem::exists(arguments[1])) {
    const auto stored = hpvm::load<Atlas>(arguments[1]);
    if (!stored) {
      return fail(stored.error());
    }
    const auto restored = hpvm::restore(*stored);
    if (!restored) {
      return fail(restored.error());
    }
    atlas.reset(*restored);
  }
  for (int left = std::stoi(arguments[2]); left > 0; --left) {
    add_keyframe(*atlas);
  }
  print(*atlas);
  const auto saved = hpvm::save(hpvm_do_snapshot(atlas.get()), arguments[1]);
  return saved ? 0 : fail(saved.error());
}
