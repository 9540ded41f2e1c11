// Virtual calls and dynamic_cast work through multiple and virtual bases.
#include <string>
#include <typeinfo>

#include "check.hpp"

struct Interface {
  virtual ~Interface() = default;
  virtual int id() const = 0;
};

struct Top {
  virtual ~Top() = default;
  std::string top = std::string(30, 't');
};
struct Left : virtual Top, virtual Interface {
  int* left = hpvm_new<int>(1);
};
struct Right : virtual Top {
  char right = 'r';
  virtual int side() const { return 2; }
};
struct Bottom : Left, Right {
  std::string bottom = std::string(30, 'b');
  int id() const override { return 3; }
  int side() const override { return 4; }
};
struct Deeper : Bottom {
  int id() const override { return 5; }
};

// It has a vtable, though no virtual function.
struct Data {
  int* value = hpvm_new<int>(6);
};
struct Shares : virtual Data {};

struct Root {
  Top* top;
  Right* right;
  Interface* interface;
  Right member;
  Shares shares;
  Deeper* deeper;
};

int main() {
  test::in_new_process<Root>(
      [] {
        Bottom on_stack;
        auto* deeper = hpvm_new<Deeper>();
        const Root root{&on_stack, &on_stack, deeper, {}, {}, deeper};
        return hpvm_do_snapshot(&root);
      },
      [](const Root& root) {
        const auto* bottom = dynamic_cast<Bottom*>(root.top);
        CHECK(bottom != nullptr && bottom == root.right && root.right->side() == 4);
        CHECK(bottom->top[29] == 't' && *bottom->left == 1 && bottom->right == 'r');
        CHECK(bottom->bottom[29] == 'b' && dynamic_cast<Interface*>(root.right)->id() == 3);
        CHECK(root.interface == root.deeper && typeid(*root.interface) == typeid(Deeper));
        CHECK(root.interface->id() == 5 && root.deeper->top[0] == 't');
        CHECK(root.member.side() == 2 && root.member.top[0] == 't' && *root.shares.value == 6);
      });

  test::in_new_process<Right>(
      [] {
        const Deeper deeper;
        return hpvm_do_snapshot(static_cast<const Right*>(&deeper));
      },
      [](const Right& right) { CHECK(dynamic_cast<const Left&>(right).id() == 5); });
}
