// A virtual function may share its name with member templates.
#include <memory>

#include "check.hpp"

struct Reader {
  virtual ~Reader() = default;
  virtual int read(int) const { return 1; }
  template <class T>
  static T* read(int) {
    return nullptr;
  }
};

struct Scaled : Reader {
  int scale = 3;
  int read(int value) const override { return scale * value; }
  template <class T>
  int read(T) const {
    return 0;
  }
};

int main() {
  using Pointer = std::unique_ptr<Reader>;
  test::in_new_process<Pointer>(
      [] {
        const Pointer reader = std::make_unique<Scaled>();
        return hpvm_do_snapshot(&reader);
      },
      [](const Pointer& reader) { CHECK(reader->read(2) == 6); });
}
