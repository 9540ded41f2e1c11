// Each part of dst_obj ends up as what was last done to it.
// warns: `Tagged.payload` has been assigned an address by a hook
#include <vector>

#include "check.hpp"

struct Account {
  int* samples;
  int count;
  int* secret;
  int* other;
  std::vector<int> history;
};
template <>
void hpvm_snapshot_custom<Account>(HpvmBuf& buf, Account* dst_obj, Account* original_obj) {
  buf.copy(*dst_obj, *original_obj);
  buf.copy_array(dst_obj->samples, original_obj->samples, original_obj->count);
  dst_obj->other = original_obj->secret + 1;
  dst_obj->secret = nullptr;
}

struct Tagged {
  union {
    long number;
    char* text;
  } payload;
};
template <>
void hpvm_snapshot_custom<Tagged>(HpvmBuf&, Tagged* dst_obj, Tagged* original_obj) {
  dst_obj->payload = original_obj->payload;
}

template <class T>
struct Box {
  T value;
};
template <class T>
void hpvm_snapshot_custom(HpvmBuf&, Box<T*>*, Box<T*>*) {}

int main() {
  test::in_new_process<Account>(
      [] {
        int samples[2] = {1, 2};
        const Account account{samples, 2, hpvm_new_arr<int>(2), nullptr, {3}};
        account.secret[1] = 4;
        return hpvm_do_snapshot(&account);
      },
      [](const Account& account) {
        CHECK(account.samples[1] == 2 && account.secret == nullptr && *account.other == 4);
        CHECK(account.history[0] == 3);
      });

  // A hook template applies only to the instances that it fits.
  using Boxes = std::pair<Box<int*>, Box<std::vector<int>>>;
  test::in_new_process<Boxes>(
      [] {
        const Boxes boxes{{hpvm_new<int>()}, {{5}}};
        return hpvm_do_snapshot(&boxes);
      },
      [](const Boxes& boxes) { CHECK(!boxes.first.value && boxes.second.value[0] == 5); });

  test::here([] {
    Tagged tagged{{5}};
    CHECK(hpvm_do_snapshot(&tagged).buf->untracked_pointers() == 0);
    tagged.payload.text = hpvm_strdup("text");
    CHECK(hpvm_do_snapshot(&tagged).buf->untracked_pointers() == 1);
  });
}
