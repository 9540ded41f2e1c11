// A hook may copy an object that has a stored_as, make one up, or leave it out. A further traversal
// of the graph stores each once.
#include <string>
#include <vector>

#include "check.hpp"

struct Name {
  std::string text;
  bool is_rebuilt = false;
};

template <>
struct hpvm::stored_as<Name> {
  using type = std::string;
  static type store(const Name& name) { return name.text; }
  static Name rebuild(const type& text) { return {text, true}; }
};

struct Person {
  Name kept, made_up, other, left_out;
};

template <>
void hpvm_snapshot_custom(HpvmBuf& buf, Person* dst_obj, Person* original_obj) {
  buf.copy(dst_obj->kept, original_obj->kept);
  for (Name* own : {&dst_obj->made_up, &dst_obj->other}) {
    buf.copy(*own, Name{own == &dst_obj->other ? "other" : "made up"});
  }
}

// The first window is copied before the array that it is a part of is known.
struct Windows {
  const Name* late HPVM_COUNT(2);
  const Name* early HPVM_COUNT(3);
};

int main() {
  test::in_new_process<Person>(
      [] {
        const Person person{{"kept"}, {"a"}, {"b"}, {"c"}};
        return hpvm_do_snapshot(&person);
      },
      [](const Person& own) {
        CHECK(own.kept.text == "kept" && own.made_up.text == "made up" &&
              own.other.text == "other");
        CHECK(own.left_out.text.empty() && own.left_out.is_rebuilt && own.kept.is_rebuilt);
      });
  test::in_new_process<Windows>(
      [] {
        const std::vector<Name> names = {{"0"}, {"1"}, {"2"}, {std::string(30, '3')}};
        const Windows windows{&names[2], names.data()};
        return hpvm_do_snapshot(&windows);
      },
      [](const Windows& own) {
        CHECK(own.late == own.early + 2 && own.early[0].text == "0" && own.late[0].text == "2");
        CHECK(own.late[1].text == std::string(30, '3') && own.late[1].is_rebuilt);
      });
}
