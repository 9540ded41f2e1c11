#include "shared.hpp"

template <>
void hpvm_snapshot_custom<Buffer>(HpvmBuf& buf, Buffer* dst_obj, Buffer* original_obj) {
  buf.copy_array(dst_obj->bytes, original_obj->bytes, original_obj->size);
}

hpvm::Snapshot<Document> snapshot_elsewhere(const Document& document) {
  return hpvm_do_snapshot(&document);
}

namespace {
struct Private {
  long padding;
  int* value;
};
}  // namespace

int use_own_private_type() {
  const Private object{0, hpvm_new<int>(2)};
  const auto snapshot = hpvm_do_snapshot(&object);
  *object.value = 0;
  return *use_on_device<Private>(snapshot.buf)->value;
}
