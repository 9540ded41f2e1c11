#include <any>
#include <vector>

struct Secret {
  int code;
};

std::any weights() { return std::vector<float>{1, 2}; }
std::any secret() { return Secret{1}; }
