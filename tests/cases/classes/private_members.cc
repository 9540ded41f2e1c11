// Private and protected members, and private nested types, also as a root.
#include "check.hpp"
#include "containers.hpp"

class Base {
 protected:
  int* shared_ = hpvm_new<int>(1);
};

class Stack : Base {
  enum class State { empty, used };
  struct Node {
    String text;
    Node* below;
  };
  template <class T>
  struct Secret {
    T* value;
  };

 public:
  void push(int number) {
    top_ = hpvm_new<Node>(long_text(number), top_);
    history_.push_back({top_});
    state_ = State::used;
  }
  bool is_intact() const {
    return *shared_ == 1 && top_->below->text == long_text(1) && history_[1].value == top_ &&
           state_ == State::used;
  }
  static void send_a_node() {
    test::in_new_process<Node>(
        [] {
          Node node{"short", hpvm_new<Node>(long_text(9), nullptr)};
          return hpvm_do_snapshot(&node);
        },
        [](const Node& node) { CHECK(node.text == "short" && node.below->text == long_text(9)); });
  }

 private:
  Node* top_ = nullptr;
  Vector<Secret<Node>> history_;
  State state_ = State::empty;
};

int main() {
  test::in_new_process<Stack>(
      [] {
        Stack stack;
        stack.push(1);
        stack.push(2);
        return hpvm_do_snapshot(&stack);
      },
      [](const Stack& stack) { CHECK(stack.is_intact()); });
  Stack::send_a_node();
}
