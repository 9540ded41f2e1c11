// A subscriber builds the objects in its own copy of a message. A borrowed message cannot have any.
#include <memory>
#include <string>

#include "check.hpp"

struct Pattern {
  std::shared_ptr<std::string> text;
};

std::weak_ptr<std::string> latest;

template <>
struct hpvm::stored_as<Pattern> {
  using type = std::string;
  static type store(const Pattern& pattern) { return *pattern.text; }
  static Pattern rebuild(const type& text) {
    Pattern pattern{std::make_shared<std::string>(text)};
    latest = pattern.text;
    return pattern;
  }
};

struct Query {
  Pattern pattern;
};

int main() {
  const std::string name = "stored_as_" + std::to_string(getpid());
  auto subscriber = test::ok(hpvm::Subscriber<Query>::open(name.c_str()));
  auto publisher = test::ok(hpvm::Publisher<Query>::open(name.c_str()));
  const Query query{{std::make_shared<std::string>("a+")}};
  test::ok(publisher.publish(&query));
  {
    const auto message = test::ok(subscriber.take());
    CHECK(*message->pattern.text == "a+" && message->pattern.text == latest.lock());
    const std::unique_ptr<Query> copy(test::ok(hpvm::restore(message)));
    CHECK(*copy->pattern.text == "a+");
    latest = message->pattern.text;
  }
  CHECK(latest.expired());
  CHECK(test::fails(publisher.set_prototype(&query), hpvm::ErrorCode::unsupported,
                    "`Query.pattern` is a `Pattern`, which is rebuilt"));
}
