/* messages publish|take: a point cloud, in the C that ROS 2's generator has written. */
#include <hpvm_dclib.h>
#include <robot_msgs/msg/cloud.h>
#include <robot_msgs/msg/field.h>
#include <rosidl_runtime_c/primitives_sequence_functions.h>
#include <rosidl_runtime_c/string_functions.h>
#include <string.h>

typedef robot_msgs__msg__Cloud Cloud;

static void fill(Cloud* cloud) {
  const char* const names[] = {"x", "y", "intensity"};
  robot_msgs__msg__Cloud__init(cloud);
  rosidl_runtime_c__String__assign(&cloud->header.frame_id, "lidar");
  robot_msgs__msg__Field__Sequence__init(&cloud->fields, 3);
  for (size_t index = 0; index < 3; ++index) {
    rosidl_runtime_c__String__assign(&cloud->fields.data[index].name, names[index]);
    cloud->point_step += 4;
  }
  rosidl_runtime_c__uint8__Sequence__init(&cloud->data, 12000);
  cloud->data.size = 6000;
  for (size_t index = 0; index < cloud->data.size; ++index) {
    cloud->data.data[index] = (uint8_t)index;
  }
}

int main(int argc, char** argv) {
  const int64_t soon = 30000000000;
  Cloud cloud = {0};
  fill(&cloud);
  int works = 0;
  if (argc == 2 && strcmp(argv[1], "publish") == 0) {
    const hpvm_publisher_options options = {.keep_last = 1};
    hpvm_publisher* publisher = hpvm_publisher_open(Cloud, "cloud", &options, NULL);
    works = hpvm_wait_for_subscribers(publisher, 2, soon, NULL) == HPVM_OK &&
            hpvm_publish(publisher, &cloud, soon, NULL) == HPVM_OK;
    hpvm_publisher_close(publisher);
  } else {
    hpvm_subscriber* subscriber = hpvm_subscriber_open(Cloud, "cloud", NULL, NULL);
    hpvm_message message;
    works = hpvm_take(subscriber, soon, &message, NULL) == HPVM_OK &&
            robot_msgs__msg__Cloud__are_equal(message.root, &cloud) &&
            hpvm_message_time(&message) > 0;
    hpvm_message_release(&message);
    hpvm_subscriber_close(subscriber);
  }
  robot_msgs__msg__Cloud__fini(&cloud);
  return works ? 0 : 1;
}
