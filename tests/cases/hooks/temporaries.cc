// A hook may copy from its own locals, assign to dst_obj, and pick a union's active member.
#include "check.hpp"
#include "containers.hpp"

struct Value {
  bool is_text;
  union {
    long number;
    char* text;
  };
};
template <>
void hpvm_snapshot_custom<Value>(HpvmBuf& buf, Value* dst_obj, Value* original_obj) {
  if (original_obj->is_text) {
    buf.copy(dst_obj->text, original_obj->text);
  } else {
    dst_obj->number = original_obj->number;
  }
}

struct Log {
  std::vector<std::string> lines;
  int* lengths = nullptr;
  String title;
  int* assigned = nullptr;
  int cursor = 0;
  int* own = nullptr;
  Value values[2] = {};
};
template <>
void hpvm_snapshot_custom<Log>(HpvmBuf& buf, Log* dst_obj, Log* original_obj) {
  const std::vector<std::string> last_two(original_obj->lines.end() - 2, original_obj->lines.end());
  const std::vector<int> lengths{static_cast<int>(last_two[0].size()), 0};
  buf.copy(dst_obj->lines, last_two);
  buf.copy_array(dst_obj->lengths, lengths.data(), lengths.size());
  buf.copy(dst_obj->values, original_obj->values);
  dst_obj->title = long_text(1);
  dst_obj->assigned = original_obj->assigned;
  dst_obj->own = &dst_obj->cursor;
}

int main() {
  test::in_new_process<Log>(
      [] {
        Log log;
        log.lines = {"dropped", std::string(30, 'a'), "b"};
        log.assigned = hpvm_new<int>(4);
        log.values[0].number = 5;
        log.values[1].is_text = true;
        log.values[1].text = hpvm_strdup("six");
        return hpvm_do_snapshot(&log);
      },
      [](const Log& log) {
        CHECK(log.lines.size() == 2 && log.lines[0] == std::string(30, 'a') && *log.lengths == 30);
        CHECK(log.title == long_text(1) && *log.assigned == 4 && log.own == &log.cursor);
        CHECK(log.values[0].number == 5 && std::strcmp(log.values[1].text, "six") == 0);
      });
}
