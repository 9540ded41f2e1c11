// Arrays that hooks copy keep their sharing, their overlaps and their cycles.
#include "check.hpp"

struct Window {
  const int* first;
  int size;
};
template <>
void hpvm_snapshot_custom<Window>(HpvmBuf& buf, Window* dst_obj, Window* original_obj) {
  buf.copy_array(dst_obj->first, original_obj->first, original_obj->size);
}

struct Ring {
  Ring* next;
  int id;
};
template <>
void hpvm_snapshot_custom<Ring>(HpvmBuf& buf, Ring* dst_obj, Ring* original_obj) {
  buf.copy_array(dst_obj->next, original_obj->next, 1);
}

struct Root {
  const int* raw;
  const int* end;
  Window windows[5];
  Ring ring;
};

int main() {
  test::in_new_process<Root>(
      [] {
        const int numbers[10] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
        Root root{numbers + 3,
                  numbers + 9,
                  {{numbers + 2, 2}, {numbers, 6}, {numbers, 6}, {numbers + 4, 5}, {numbers, 0}},
                  {}};
        Ring others[2] = {{&others[1], 1}, {&root.ring, 2}};
        root.ring = {others, 0};
        return hpvm_do_snapshot(&root);
      },
      [](const Root& root) {
        const int* numbers = root.windows[1].first;
        CHECK(root.windows[0].first == numbers + 2 && root.windows[2].first == numbers);
        CHECK(root.windows[3].first == numbers + 4 && root.windows[4].first == numbers);
        CHECK(root.raw == numbers + 3 && root.end == numbers + 9 && numbers[8] == 8);
        CHECK(root.ring.next->next->id == 2 && root.ring.next->next->next == &root.ring);
      });
}
