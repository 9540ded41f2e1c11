// Annotations in C++: in place and from outside, with scoped constants, in templates.
#include <sys/uio.h>

#include <functional>
#include <map>
#include <string>

#include "check.hpp"

struct Unknown;

namespace app {
template <class T>
struct Range {
  T* first HPVM_COUNT(last - first);
  T* last;
};

class Value {
 public:
  enum class Kind { number, text };
  struct Payload {
    int* inner;
  };
  static constexpr int spare = 1;

  Value() : text_(30, 't') {}
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;
  ~Value() { text_.~basic_string(); }
  const std::string& text() const { return text_; }

  void* payload HPVM_AS(Payload) = nullptr;
  short* shorts HPVM_COUNT(size + spare) = nullptr;
  int size = 1;

 private:
  Kind kind_ = Kind::text;
  union {
    long number_;
    std::string text_ HPVM_WHEN(kind_ == Kind::text);
  };
  friend long number(const Value& value) { return value.kind_ == Kind::number ? value.number_ : 0; }
};
}  // namespace app

HPVM_ANNOTATE(iovec, iov_base, HPVM_AS(char) HPVM_COUNT(iov_len));

struct Root {
  app::Range<std::string> range{};
  app::Value value;
  iovec io{};
  Unknown* handle HPVM_OPAQUE = reinterpret_cast<Unknown*>(0x1234);
  std::function<void()> callback HPVM_SKIP = [] {};
  std::map<int, std::string> cache HPVM_SKIP = {{1, "cached"}};
  float* __restrict restricted = hpvm_new<float>(1.5F);
};

int main() {
  test::in_new_process<Root>(
      [] {
        std::string texts[2] = {"a", std::string(30, 'b')};
        short shorts[2] = {1, 2};
        char bytes[3] = {1, 0, 3};
        Root root;
        root.range = {texts, texts + 2};
        root.value.payload = ::new (hpvm_malloc(8)) app::Value::Payload{hpvm_new<int>(4)};
        root.value.shorts = shorts;
        root.io = {bytes, 3};
        return hpvm_do_snapshot(&root);
      },
      [](const Root& root) {
        CHECK(root.range.last == root.range.first + 2 && root.range.first[1][29] == 'b');
        CHECK(*static_cast<app::Value::Payload*>(root.value.payload)->inner == 4);
        CHECK(root.value.shorts[1] == 2 && root.value.text()[29] == 't' && number(root.value) == 0);
        CHECK(static_cast<char*>(root.io.iov_base)[2] == 3 && *root.restricted == 1.5F);
        CHECK(root.handle == reinterpret_cast<Unknown*>(0x1234) && !root.callback);
        CHECK(root.cache.begin() == root.cache.end());
      });
}
