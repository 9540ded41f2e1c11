#include "twins.hpp"
#include "check.hpp"

namespace {

struct Payload {
  ~Payload() { destroyed += 100; }
  int number = 0;
};

struct Impl final : Rule {
  std::shared_ptr<Payload> payload = std::make_shared<Payload>();
  [[nodiscard]] int value() const override { return -1; }
};

struct Part {
  int number = 2;
  [[nodiscard]] int get() const { return -number; }
};

struct State {
  int* number;
  long count;
};

}  // namespace

static int constant() { return -3; }

static Rule* make_local() {
  struct Local : Rule {
    [[nodiscard]] int value() const override { return -4; }
  };
  return new Local;
}

void add_others(Rules& rules) {
  for (Rule* rule : std::vector<Rule*>{new Impl, new Wrapped<Part>, new Calling<constant>,
                                       make_local(), new Common}) {
    rules.emplace_back(rule);
  }
}

// Restoring the shared objects of a class takes a file that sees it and calls restore.
void destroy_others(Rules* rules) { delete test::ok(hpvm::restore(hpvm_do_snapshot(rules))); }

void* make_other_state() { return hpvm_new<State>(State{nullptr, 1}); }
