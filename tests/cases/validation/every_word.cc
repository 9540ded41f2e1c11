// Whichever word of a snapshot is changed, it is refused, or can be read, restored and grown.
// no leak check
#include "check.hpp"
#include "zoo.hpp"

int main() {
  const auto original = zoo::make();
  const auto snapshot = hpvm_do_snapshot(original.get());
  const std::size_t size = snapshot.buf->total_size();
  const auto* sound = reinterpret_cast<const std::uint64_t*>(snapshot.buf);
  auto* words = static_cast<std::uint64_t*>(std::aligned_alloc(8, size));
  std::size_t accepted = 0;
  std::size_t refused = 0;
  for (std::size_t at = 0; at < size / 8; ++at) {
    const std::uint64_t own = sound[at];
    for (const std::uint64_t value :
         {0UL, ~0UL, own + 1, own + 8, own - 8, own + 32, own ^ 1UL << 32, own ^ 1UL << 44,
          own ^ 1UL << 46, sound[(at + 3) % (size / 8)]}) {
      std::memcpy(words, sound, size);
      words[at] = value;
      const auto view = hpvm::open<zoo::Zoo>(words, size);
      CHECK(view.error().code() != hpvm::ErrorCode::internal);
      ++(view ? accepted : refused);
      if (!view || value == own) {
        continue;
      }
      zoo::digest(**view);
      if (const auto restored = hpvm::restore(*view)) {
        zoo::digest(**restored);
        zoo::rework(**restored);
        delete *restored;
      }
    }
  }
  CHECK(accepted > size / 16 && refused > size / 2);
  std::free(words);
}
