// messages publish|take: an image and a point cloud, in the C++ that ROS 2's generator has written.
#include "../support.hpp"

#include <robot_msgs/msg/cloud.hpp>
#include <robot_msgs/msg/image.hpp>

using robot_msgs::msg::Cloud;
using robot_msgs::msg::Field;
using robot_msgs::msg::Image;

namespace {

Image image() {
  Image own;
  own.header.stamp.sec = 12;
  own.header.frame_id = "the left camera's optical frame";
  own.height = 480;
  own.width = 640;
  own.encoding = "rgb8";
  own.intrinsics[8] = 1;
  own.region = {1, 2, 3};
  own.is_valid = {true, false, true};
  own.caption = u"Z\u00fcrich, from the lake";
  own.tags = {"day", "a tag that is too long to lie in its string"};
  for (unsigned index = 0; index < 3 * own.height * own.width; ++index) {
    own.data.push_back(static_cast<std::uint8_t>(index % 251));
  }
  return own;
}

Cloud cloud() {
  Cloud own;
  for (const char* name : {"x", "y", "z"}) {
    own.fields.push_back(
        Field().set__name(name).set__offset(own.point_step).set__datatype(Field::FLOAT32));
    own.point_step += 4;
  }
  own.data.assign(12000, 9);
  return own;
}

template <class T>
void publish(const char* name, const T& message, std::size_t subscribers) {
  auto publisher = ok(Publisher<T>::open(name));
  ok(publisher.wait_for_subscribers(subscribers, soon));
  ok(publisher.publish(&message));
}

}  // namespace

int main(int, char** argv) {
  if (argv[1] == std::string("publish")) {
    publish("image", image(), 1);
    publish("cloud", cloud(), 2);
    return 0;
  }
  auto images = ok(Subscriber<Image>::open("image"));
  auto clouds = ok(Subscriber<Cloud>::open("cloud"));
  const auto taken = ok(images.take(soon));
  CHECK(*taken == image() && *ok(clouds.take(soon)) == cloud());
  CHECK(images.stats().private_copies == 0);

  // A ROS publisher wants a message of its own.
  Image own = *taken;
  own.region.push_back(4);
  CHECK(own != *taken && own.data == taken->data);
}
