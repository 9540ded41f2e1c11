// A hook starts from plain data with empty containers, and copies what it wants.
// valgrind
#include <deque>
#include <forward_list>
#include <functional>
#include <list>
#include <map>
#include <unordered_map>

#include "check.hpp"
#include "containers.hpp"

struct Opaque;

struct Cache {
  int version = 1;
  Vector<String> wanted{long_text(1)};
  float* data = nullptr;
  int count = 0;

  int* pointer = hpvm_new<int>(2);
  String text = long_text(2);
  Vector<bool> bits{true};
  std::deque<int> deque{1};
  std::list<int> list{1};
  std::forward_list<int> forward{1};
  std::map<int, int> maps[2] = {{{1, 1}}, {{2, 2}}};
  std::unordered_map<int, int> table{{1, 1}};
  std::function<void()> callback = [] {};
  Opaque* handle = reinterpret_cast<Opaque*>(this);
};

static bool rest_is_empty(const Cache& cache) {
  return cache.pointer == nullptr && cache.text.empty() && cache.text.c_str()[0] == 0 &&
         cache.bits.empty() && cache.deque.empty() && cache.list.begin() == cache.list.end() &&
         cache.forward.empty() && cache.maps[1].begin() == cache.maps[1].end() &&
         cache.table.count(1) == 0 && !cache.callback && cache.handle == nullptr;
}

template <>
void hpvm_snapshot_custom<Cache>(HpvmBuf& buf, Cache* dst_obj, Cache* original_obj) {
  CHECK(dst_obj->version == 1 && dst_obj->wanted.empty() && dst_obj->data == nullptr);
  CHECK(rest_is_empty(*dst_obj));
  buf.copy(dst_obj->wanted, original_obj->wanted);
  buf.copy_array(dst_obj->data, original_obj->data, original_obj->count);
  // The buffer has grown many times over, and dst_obj still holds.
  dst_obj->version = 2;
}

int main() {
  test::in_new_process<Cache>(
      [] {
        std::vector<float> untracked(100000, 0.5F);
        Cache cache;
        cache.wanted.resize(20000, long_text(1));
        cache.data = untracked.data();
        cache.count = 99999;
        return hpvm_do_snapshot(&cache);
      },
      [](const Cache& cache) {
        CHECK(cache.version == 2 && cache.wanted[19999] == long_text(1));
        CHECK(cache.count == 99999 && cache.data[99998] == 0.5F && rest_is_empty(cache));
      });
}
