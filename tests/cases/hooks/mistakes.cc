// A hook's mistakes are errors that name it.
#include "check.hpp"

enum class Mistake { none, swaps_arguments, overruns, negative_count, throws };

struct Samples {
  Mistake mistake;
  int* data;
};

template <>
void hpvm_snapshot_custom<Samples>(HpvmBuf& buf, Samples* dst_obj, Samples* original_obj) {
  switch (original_obj->mistake) {
    case Mistake::none:
      // A hook may take a snapshot of its own.
      CHECK(hpvm_do_snapshot(&original_obj->data).buf->total_size() > 0);
      return buf.copy_array(dst_obj->data, original_obj->data, 4);
    case Mistake::swaps_arguments:
      return buf.copy(original_obj->data, dst_obj->data);
    case Mistake::overruns:
      return buf.copy_array(dst_obj->data, original_obj->data, 5);
    case Mistake::negative_count:
      return buf.copy_array(dst_obj->data, original_obj->data, static_cast<std::size_t>(-1));
    case Mistake::throws:
      throw 1;
  }
}

static bool fails_with(Mistake mistake, const char* message) {
  const Samples samples{mistake, hpvm_new_arr<int>(4)};
  const auto result = hpvm::try_snapshot(&samples);
  return !result && test::contains(result.error().message(), message);
}

int main() {
  CHECK(fails_with(Mistake::swaps_arguments, "the hook of `Samples` copies into something"));
  CHECK(fails_with(Mistake::overruns, "`Samples.data` is given a count of 5"));
  CHECK(fails_with(Mistake::negative_count, "negative count"));
  CHECK(fails_with(Mistake::throws, "the hook of `Samples` threw"));

  Samples samples{Mistake::none, hpvm_new_arr<int>(4)};
  samples.data[3] = 3;
  auto snapshot = hpvm_do_snapshot(&samples);
  CHECK(use_on_device<Samples>(snapshot.buf)->data[3] == 3);
  test::aborts_with("only on the `buf` that a hook is given",
                    [&] { snapshot.buf->copy(samples.data, samples.data); });
}
