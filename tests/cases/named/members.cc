// Pointers to member functions and std::type_index arrive as the reader's own.
#include <map>
#include <string>
#include <typeindex>
#include <unordered_map>
#include <vector>

#include "check.hpp"

struct First {
  virtual ~First() = default;
  virtual int step(int /*input*/) { return 1; }
};

struct Second {
  int offset = 20;
  int add(int input) { return input + offset; }
};

class Machine : public First, public Second {
 public:
  using State = int (Machine::*)(int);

  int step(int /*input*/) override { return 2; }
  int run(std::size_t index, int input) { return (this->*states_.at(index))(input); }
  bool is_sound() const { return states_[0] == State{&Machine::idle} && states_[4] == nullptr; }

 private:
  int idle(int input) { return -input; }
  int idle(double /*input*/) { return 0; }

  std::vector<State> states_ = {&Machine::idle, &First::step, &Second::add, &Machine::step,
                                nullptr};
};

namespace {
enum class Local : char { one };
}  // namespace

struct Registry {
  std::type_index kind = typeid(Machine);
  std::unordered_map<std::type_index, int> hashed;
  std::map<std::type_index, int> sorted;
};

std::vector<std::type_index> kinds() {
  return {typeid(int),     typeid(Local),     typeid(std::string), typeid(First),
          typeid(Second*), typeid(void(int)), typeid(char[3]),     typeid(int Second::*)};
}

int main() {
  test::in_new_process<Machine>(
      [] {
        const Machine machine;
        return test::ok(hpvm::try_snapshot(&machine, {hpvm::Untracked::error}));
      },
      [](Machine& machine) {
        CHECK(machine.is_sound() && machine.run(0, 5) == -5 && machine.run(1, 5) == 2);
        CHECK(machine.run(2, 5) == 25 && machine.run(3, 5) == 2);
      });
  test::in_new_process<Registry>(
      [] {
        Registry registry;
        for (const std::type_index kind : kinds()) {
          registry.hashed[kind] = registry.sorted[kind] = static_cast<int>(registry.hashed.size());
        }
        return test::ok(hpvm::try_snapshot(&registry, {hpvm::Untracked::error}));
      },
      [](const Registry& registry) {
        CHECK(registry.kind == typeid(Machine));
        for (std::size_t i = 0; i < kinds().size(); ++i) {
          CHECK(registry.hashed.at(kinds()[i]) == static_cast<int>(i));
          CHECK(registry.sorted.at(kinds()[i]) == static_cast<int>(i));
        }
      });
}
