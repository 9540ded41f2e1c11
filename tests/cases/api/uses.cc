// Uses are counted, changes made in place travel on, and the last use leaves no address behind.
#include "check.hpp"

struct Node {
  int id;
  Node* next;
};

int main() {
  test::in_new_process<Node>(
      [] {
        const Node head{1, hpvm_new<Node>(2, nullptr)};
        auto snapshot = hpvm_do_snapshot(&head);
        Node* copy = use_on_device<Node>(snapshot.buf);
        CHECK(use_on_device<const Node>(snapshot.buf) == copy);
        done_use_on_device(snapshot.buf);
        CHECK(copy->next->id == 2);
        done_use_on_device(snapshot.buf);
        CHECK(test::same_bytes(snapshot.buf, hpvm_do_snapshot(&head).buf));

        copy = use_on_device<Node>(snapshot.buf);
        copy->next->id = 3;
        copy->next->next = copy;
        done_use_on_device(snapshot.buf);
        return snapshot;
      },
      [](const Node& head) { CHECK(head.next->id == 3 && head.next->next == &head); });
}
