#!/usr/bin/env bash
# generate.sh FOLDER: has ROS 2's generator write the headers of robot_msgs there, and functions.c for C.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/robot_msgs"
for language in c cpp; do
  AMENT_PREFIX_PATH=/usr rosidl generate --type "$language" --output-path "$1/robot_msgs" robot_msgs msg/*.msg >/dev/null
done
cd "$1"
printf '#include <%s>\n' robot_msgs/msg/detail/*__functions.c >functions.c
