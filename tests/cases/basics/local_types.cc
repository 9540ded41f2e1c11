// Local classes, also two of one name and size, and inside containers.
#include "check.hpp"
#include "containers.hpp"

static void pointer_first() {
  struct Node {
    Node* next;
    long value;
  };
  test::in_new_process<Node>(
      [] {
        Node head{hpvm_new_arr<Node>(2), 1};
        head.next[1] = {head.next, 3};
        return hpvm_do_snapshot(&head);
      },
      [](const Node& head) { CHECK(head.next[1].value == 3 && head.next[1].next == head.next); });
}

static void pointer_last() {
  struct Node {
    long value;
    Node* next;
  };
  test::in_new_process<Vector<Node>>(
      [] {
        Vector<Node> nodes{{1, hpvm_new<Node>(2L, nullptr)}};
        return hpvm_do_snapshot(&nodes);
      },
      [](const Vector<Node>& nodes) { CHECK(nodes[0].next->value == 2); });
}

template <class T>
static void in_template() {
  class Local {
   public:
    explicit Local(T value) : value_(hpvm_new<T>(value)) {}
    T get() const { return *value_; }

   private:
    T* value_;
  };
  test::in_new_process<Local>(
      [] {
        Local local(4);
        return hpvm_do_snapshot(&local);
      },
      [](const Local& local) { CHECK(local.get() == 4); });
}

int main() {
  pointer_first();
  pointer_last();
  in_template<short>();

  struct {
    String text;
  } unnamed{long_text(1)};
  test::in_new_process<decltype(unnamed)>([&] { return hpvm_do_snapshot(&unnamed); },
                                          [](auto& copy) { CHECK(copy.text == long_text(1)); });
}
