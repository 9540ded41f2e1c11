// Objects in bytes arrive whole once an annotation or a hook says what they are.
#include <memory>
#include <new>
#include <string>
#include <vector>

#include "check.hpp"

const std::string text(40, 't');

template <class T>
struct Maybe {
  bool is_full = false;
  alignas(T) unsigned char bytes[sizeof(T)] HPVM_AS(T) HPVM_WHEN(is_full);
  void set(T value) { new (bytes) T(std::move(value)), is_full = true; }
  T& get() { return *std::launder(reinterpret_cast<T*>(bytes)); }
};

// These two stand for a library's.
namespace library {

template <class T, int Room>
class FewBase {
 protected:
  unsigned size_ = 0;
  struct alignas(T) {
    char bytes[Room * sizeof(T)];
  } room_;
};

template <class T, int Room>
class Few : FewBase<T, Room> {
 public:
  void add(T value) { new (&at(this->size_++)) T(std::move(value)); }
  T& at(unsigned index) { return reinterpret_cast<T*>(&this->room_)[index]; }
};

template <class Key, class Value>
struct Row {
  Value* values;
  Key count;
};

}  // namespace library

template <class Item, int N>
HPVM_ANNOTATE((library::Few<Item, N>), room_, HPVM_AS(Item) HPVM_COUNT(size_));
template <class Value>
HPVM_ANNOTATE((library::Row<int, Value>), values, HPVM_COUNT(count));

struct Either {
  using Numbers = std::vector<int>;
  int index;
  alignas(8) char bytes[40];
  template <class T>
  T& as() {
    return *std::launder(reinterpret_cast<T*>(bytes));
  }
};

template <>
void hpvm_snapshot_custom<Either>(HpvmBuf& buf, Either* dst_obj, Either* original_obj) {
  if (original_obj->index == 0) {
    buf.copy(dst_obj->as<std::string>(), original_obj->as<std::string>());
  } else if (original_obj->index == 1) {
    buf.copy(dst_obj->as<Either::Numbers>(), original_obj->as<Either::Numbers>());
  } else {
    const std::string local = text + "!";
    buf.copy(dst_obj->as<std::string>(), local);
  }
}

struct Root {
  Maybe<std::string> label, nothing;
  Maybe<Maybe<std::unique_ptr<int>>> nested;
  library::Few<std::string, 3> names;
  library::Few<short, 5> shorts;
  library::Row<int, const double> row;
  library::Row<char, const double> other_row;
  Either either[3];
  const std::string* second_name;
};

int main() {
  static const double values[] = {1, 2, 3};
  test::in_new_process<Root>(
      [] {
        const std::unique_ptr<Root> root(new Root);
        root->label.set(text);
        root->nested.set({});
        root->nested.get().set(std::make_unique<int>(5));
        root->names.add("short");
        root->names.add(text);
        root->shorts.add(9);
        root->row = {values, 3};
        root->other_row = {values + 1, 100};
        root->either[0] = {0, {}};
        root->either[1] = {1, {}};
        root->either[2] = {2, {}};
        new (root->either[0].bytes) std::string(text);
        new (root->either[1].bytes) Either::Numbers{4, 5};
        root->second_name = &root->names.at(1);
        auto snapshot = test::ok(hpvm::try_snapshot(root.get(), {hpvm::Untracked::error, true}));
        std::destroy_at(&root->label.get());
        std::destroy_at(&root->nested.get().get());
        std::destroy_at(&root->names.at(1));
        std::destroy_at(&root->either[0].as<std::string>());
        std::destroy_at(&root->either[1].as<Either::Numbers>());
        return snapshot;
      },
      [](Root& root) {
        CHECK(root.label.get() == text && !root.nothing.is_full && *root.nested.get().get() == 5);
        CHECK(root.names.at(0) == "short" && root.names.at(1) == text && root.shorts.at(0) == 9);
        CHECK(root.second_name == &root.names.at(1));
        CHECK(root.row.values[2] == 3 && root.other_row.values == root.row.values + 1);
        CHECK(root.either[0].as<std::string>() == text);
        CHECK(root.either[1].as<Either::Numbers>() == Either::Numbers{4, 5});
        CHECK(root.either[2].as<std::string>() == text + "!");
      });
}
