#include <memory>

struct Token {
  int kind = 0;
};

struct Word : Token {
  long position = 5;
};

std::shared_ptr<Token> make_word() { return std::make_shared<Word>(); }
