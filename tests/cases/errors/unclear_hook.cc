// A hook must say which types it is for.
#include <hpvm_dclib.hpp>

template <class T, class = typename T::is_special>
void hpvm_snapshot_custom(HpvmBuf& buf, T* dst_obj, T* original_obj);

auto snapshot(int& number) { return hpvm_do_snapshot(&number); }
