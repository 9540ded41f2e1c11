// Classes that have the same name and the same fields keep their own functions.
// with: twins.part.cc
#include "twins.hpp"

#include "check.hpp"

namespace {

struct Payload {
  ~Payload() { destroyed += 1; }
  int number = 0;
};

struct Impl final : Rule {
  std::shared_ptr<Payload> payload = std::make_shared<Payload>();
  [[nodiscard]] int value() const override { return 1; }
};

struct Part {
  int number = 2;
  [[nodiscard]] int get() const { return number; }
};

struct State {
  long count;
  int* number;
};

}  // namespace

static int constant() { return 3; }

static Rule* make_local() {
  struct Local : Rule {
    [[nodiscard]] int value() const override { return 4; }
  };
  return new Local;
}

static Rule* make_in_block(bool is_first) {
  if (is_first) {
    struct Local : Rule {
      [[nodiscard]] int value() const override { return 5; }
    };
    return new Local;
  }
  struct Local : Rule {
    [[nodiscard]] int value() const override { return 6; }
  };
  return new Local;
}

template <int... Terms>
struct Sum : Rule {
  [[nodiscard]] int value() const override { return (Terms + ...); }
};

template <int Number>
struct Outer {
  struct Inner : Rule {
    [[nodiscard]] int value() const override { return Number; }
  };
};

template <class T>
struct IsConst : Rule {
  [[nodiscard]] int value() const override { return std::is_const_v<T>; }
};

struct Handle {
  void* state;
};

static Rules make_rules() {
  Rules rules;
  for (Rule* rule : std::vector<Rule*>{
           new Impl, new Wrapped<Part>, new Calling<constant>, make_local(), make_in_block(true),
           make_in_block(false), new Common, new Sum<4, 4>, new Sum<4, 5>, new Outer<10>::Inner,
           new Outer<11>::Inner, new IsConst<int>, new IsConst<const int>}) {
    rules.emplace_back(rule);
  }
  add_others(rules);
  return rules;
}

int main() {
  test::in_new_process<Rules>(
      [] {
        const Rules rules = make_rules();
        return hpvm_do_snapshot(&rules);
      },
      [](const Rules& rules) {
        std::vector<int> values;
        values.reserve(rules.size());
        for (const auto& rule : rules) {
          values.push_back(rule->value());
        }
        CHECK(values == std::vector{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0, 1, -1, -2, -3, -4, 7});
      });

  test::here([] {
    Rules rules = make_rules();
    destroyed = 0;
    destroy_others(&rules);
    CHECK(destroyed == 101);

    const Handle own{hpvm_new<State>(State{1, hpvm_new<int>(8)})};
    const auto snapshot = hpvm_do_snapshot(&own);
    const State* original = static_cast<State*>(own.state);
    hpvm_delete(original->number);
    hpvm_delete(original);
    CHECK(*static_cast<State*>(snapshot.view()->state)->number == 8);

    const Handle other{make_other_state()};
    CHECK(test::fails(hpvm::try_snapshot(&other, {hpvm::Untracked::error}),
                      hpvm::ErrorCode::untracked_pointer, "has no description of it"));
    hpvm_free(other.state);
  });
}
