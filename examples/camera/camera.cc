// Publishes frames. Each is an ordinary object, and its snapshot is the only copy.
#include "frame.hpp"

int main() {
  auto raw = or_exit(hpvm::Publisher<Frame>::open("camera/raw"));
  or_exit(raw.wait_for_subscribers(1, patience));
  for (int number = 0; number < frames; ++number) {
    const Frame frame = capture(number);
    or_exit(raw.publish(&frame));
  }
}
