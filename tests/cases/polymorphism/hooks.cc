// A derived class's hook runs when the object is reached through its base.
#include <functional>

#include "check.hpp"

struct Task {
  virtual ~Task() = default;
  virtual int result() const { return 0; }
};

struct Callback : Task {
  std::function<void()> run = [] {};
  int* value = hpvm_new<int>(1);
  int result() const override { return run ? -1 : *value; }
};

template <>
void hpvm_snapshot_custom<Callback>(HpvmBuf& buf, Callback* dst_obj, Callback* original_obj) {
  buf.copy(dst_obj->value, original_obj->value);
}

int main() {
  test::in_new_process<Task*>(
      [] {
        Callback callback;
        Task* task = &callback;
        return hpvm_do_snapshot(&task);
      },
      [](const Task* task) { CHECK(task->result() == 1); });
}
