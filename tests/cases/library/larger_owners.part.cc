#include <memory>

struct Token {
  int kind = 0;
};

struct Word : Token {
  long position = 5;
};

struct Shape {
  int kind = 0;
};

namespace {
struct Twin : Shape {
  long number = 1;
};
}  // namespace

std::shared_ptr<Shape> make_twin() { return std::make_shared<Twin>(); }

std::shared_ptr<Token> make_word() { return std::make_shared<Word>(); }
