// Abseil's InlinedVector is used in place, with no include.
// library: abseil
// library: newest-abseil
// no libc++
#include <absl/container/inlined_vector.h>

#include <string>

#include "round_trip.hpp"

using Names = absl::InlinedVector<std::string, 2>;
using Numbers = absl::InlinedVector<short, 3>;

struct Lists {
  Names few, many, emptied;
  Numbers small, large;
  const short* last;
};

Names names(std::size_t count) { return Names(count, std::string(40, 'n')); }

int main() {
  const auto make = [] {
    auto* own = new Lists{names(1), names(5), names(3), {1, 2}, Numbers(10, 4), nullptr};
    own->emptied.erase(own->emptied.begin(), own->emptied.end());
    own->many.reserve(20);
    own->last = &own->large.back();
    return own;
  };
  const auto verify = [](const Lists& own) {
    CHECK(own.few == names(1) && own.many == names(5) && own.emptied.empty());
    CHECK(own.small == Numbers{1, 2} && own.large == Numbers(10, 4));
    CHECK(own.last == &own.large.back());
  };
  test::round_trip<Lists>(make, verify, [](Lists& own) {
    for (short i = 0; i < 30; ++i) {
      own.few.push_back(own.many[0]);
      own.many.push_back(own.few[0]);
      own.emptied.push_back(own.few[0]);
      own.large.push_back(i);
    }
    CHECK(own.emptied == names(30) && own.many == names(35));
  });
  test::here([&] {
    const std::unique_ptr<Lists> own(make());
    CHECK(test::is_refused(*own, "Lists.small", test::adding(*own, own->small, 0, 14L)));
    CHECK(test::is_refused(*own, "Lists.large", test::adding(*own, own->large, 16, 1L)));
  });
}
