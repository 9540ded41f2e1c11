// use_on_device and done_use_on_device say what is wrong with a buffer.
#include "check.hpp"
#include "containers.hpp"

namespace one {
struct Point {
  int* value;
};
}  // namespace one

struct Point {
  int* value;
};

int main() {
  int outside = 0;
  const Point point{hpvm_new<int>(1)};
  auto snapshot = hpvm_do_snapshot(&point);
  HpvmBuf* buf = snapshot.buf;
  alignas(64) static char bytes[1024];
  auto* landed = reinterpret_cast<HpvmBuf*>(bytes);

  test::aborts_with("not a snapshot", [&] { use_on_device<Point>(landed); });
  test::aborts_with("not a snapshot", [&] { done_use_on_device(landed); });
  test::aborts_with("null", [] { use_on_device<Point>(nullptr); });
  for (const int skew : {1, 4}) {
    test::aborts_with("misaligned: this snapshot needs an address aligned to 8", [&] {
      use_on_device<Point>(
          static_cast<HpvmBuf*>(std::memcpy(bytes + skew, buf, buf->total_size())));
    });
  }
  test::aborts_with("holds `Point`, not this program's `one::Point`",
                    [&] { use_on_device<one::Point>(buf); });
  test::aborts_with("wrong type", [&] { use_on_device<Vector<int>>(buf); });
  test::aborts_with("not in use", [&] { done_use_on_device(buf); });
  test::aborts_with("has left the buffer", [&] {
    use_on_device<Point>(buf)->value = &outside;
    done_use_on_device(buf);
  });
  test::aborts_with("hpvm_do_snapshot: the object is null",
                    [] { hpvm_do_snapshot(static_cast<Point*>(nullptr)); });
  test::aborts_with("unchecked hpvm::Result: the object is null",
                    [] { *hpvm::try_snapshot(static_cast<Point*>(nullptr)); });

  // Growing a container in place would free a part of the buffer.
  test::aborts_with("not on the tracked heap", [] {
    const Vector<int> numbers{1};
    use_on_device<Vector<int>>(hpvm_do_snapshot(&numbers).buf)->push_back(2);
  });
}
