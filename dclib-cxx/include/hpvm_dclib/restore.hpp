// From a snapshot back to an ordinary graph: a new one, or the original.
#ifndef HPVM_DCLIB_RESTORE_HPP
#define HPVM_DCLIB_RESTORE_HPP

#include <type_traits>

#include "detail/revival.hpp"
#include "detail/root.hpp"
#include "result.hpp"
#include "snapshot.hpp"

namespace hpvm {

// Gives a graph that can grow, and is freed the way that the original would be. The root is for
// `delete` or hpvm_delete. `snapshot` may be a view, and is left as it is.
template <class T, template <class> class SnapshotLike>
auto restore(const SnapshotLike<T>& snapshot)
    -> decltype(detail::buffer_of(snapshot), Result<std::remove_cv_t<T>*>()) {
  Result<std::remove_cv_t<T>*> result;
  void* root = hpvm_dc_restore_v2(
      detail::buffer_of(snapshot), detail::root<T, detail::Role::restore>(),
      detail::new_memory<false>, detail::new_memory<true>, detail::Access::error(result));
  detail::Access::value(result) = static_cast<std::remove_cv_t<T>*>(root);
  return result;
}

// Stores the values that differ in `snapshot` into the graph that it was taken of. If the two
// differ in anything but values, it refuses and alters nothing.
template <class T, template <class> class SnapshotLike>
auto write_back(const SnapshotLike<T>& snapshot, std::remove_cv_t<T>* object)
    -> decltype(detail::buffer_of(snapshot), Result<void>()) {
  Result<void> result;
  hpvm_dc_write_back_v2(detail::buffer_of(snapshot), object, detail::root<T, detail::Role::write>(),
                        detail::Access::error(result));
  return result;
}

}  // namespace hpvm

#endif
