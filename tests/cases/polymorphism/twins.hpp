#ifndef HPVM_TEST_TWINS_HPP
#define HPVM_TEST_TWINS_HPP

#include <memory>
#include <vector>

struct Rule {
  virtual ~Rule() = default;
  [[nodiscard]] virtual int value() const = 0;
};

using Rules = std::vector<std::shared_ptr<Rule>>;

template <class Part>
struct Wrapped : Rule {
  Part part;
  [[nodiscard]] int value() const override { return part.get(); }
};

template <int (*Get)()>
struct Calling : Rule {
  [[nodiscard]] int value() const override { return Get(); }
};

// Each file has its own, and they are interchangeable.
namespace {  // NOLINT(misc-anonymous-namespace-in-header)
struct Common : Rule {
  [[nodiscard]] int value() const override { return 7; }
};
}  // namespace

inline int destroyed = 0;

void add_others(Rules& rules);
void destroy_others(Rules* rules);
void* make_other_state();

#endif
