// A compile error is shown at the user's own line.
#include <hpvm_dclib.hpp>

struct Broken {
  Missing field;
};

int main() {
  Broken broken;
  hpvm_do_snapshot(&broken);
}
