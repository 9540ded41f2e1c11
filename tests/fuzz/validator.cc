// The libFuzzer target. Whatever `open` accepts is read in full, restored, grown and destroyed,
// under the sanitizers. The inputs have no checksum, so that damage reaches the validator.
// With FUZZ_MIGRATION, the zoo's types have changed, and stored zoos are migrated to them.
#include <sanitizer/asan_interface.h>

#include <random>

#include "check.hpp"

#ifdef FUZZ_LIBRARIES
#include "libraries.hpp"
#else
#include "zoo.hpp"

namespace zoo {

// What the graph only borrows is restored too, and is the program's to free.
void free_borrowed(const Zoo& restored) {
  hpvm_delete(restored.visitor);
  hpvm_free(restored.log);
}

}  // namespace zoo
#endif

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

namespace {

void use(const hpvm::View<zoo::Zoo>& view, bool is_seed) {
  // The tables are no part of the graph, so reading one from it is a fault.
  const hpvm_dc_header& header = view.buf()->detail;
  char* tables = reinterpret_cast<char*>(view.buf()) + header.bitmap;
  ASAN_POISON_MEMORY_REGION(tables, header.size - header.bitmap);
  const std::uint64_t digest = zoo::digest(*view);
  ASAN_UNPOISON_MEMORY_REGION(tables, header.size - header.bitmap);

  const auto restored = hpvm::restore(view);
  CHECK(restored || (!is_seed && restored.error().code() != hpvm::ErrorCode::internal));
  if (restored) {
    CHECK(zoo::digest(**restored) == digest || !is_seed);
    // A raw pointer's ownership is the program's own invariant, so only the seed's is relied on.
    if (is_seed) {
      zoo::free_borrowed(**restored);
    }
    zoo::rework(**restored);
    delete *restored;
  }
}

void run(const void* data, std::size_t size, bool is_seed) {
  void* bytes = nullptr;
  CHECK(posix_memalign(&bytes, 64, size) == 0);
  std::memcpy(bytes, data, size);
#ifdef FUZZ_MIGRATION
  if (size >= sizeof(hpvm_dc_header)) {
    auto* header = static_cast<hpvm_dc_header*>(bytes);
    header->flags = 0;
    header->checksum = 0;
  }
  hpvm::ReadOptions options;
  options.max_size = 1 << 22;
  options.migrate = true;
  if (const auto migrated = hpvm::load_bytes<zoo::Zoo>(bytes, size, options)) {
    use(migrated->view(), is_seed);
  } else {
    CHECK(!is_seed && migrated.error().code() != hpvm::ErrorCode::internal);
  }
#else
  if (const auto view = hpvm::open<zoo::Zoo>(bytes, size)) {
    use(*view, is_seed);
  } else {
    CHECK(!is_seed && view.error().code() != hpvm::ErrorCode::internal);
    CHECK(std::memcmp(bytes, data, size) == 0);
  }
#endif
  std::free(bytes);
}

void write_seed(const zoo::Zoo& graph, const std::filesystem::path& path) {
  const auto snapshot = hpvm_do_snapshot(&graph);
  run(snapshot.buf, snapshot.buf->total_size(), true);
  std::FILE* file = std::fopen(path.c_str(), "wb");
  CHECK(file != nullptr && std::fwrite(snapshot.buf, snapshot.buf->total_size(), 1, file) == 1);
  CHECK(std::fclose(file) == 0);
}

}  // namespace

// The last argument is the corpus's folder, or an input to run again.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const std::filesystem::path folder = (*arguments)[*count - 1];
  if (std::filesystem::is_directory(folder)) {
    write_seed(*zoo::make(), folder / "full");
    write_seed(zoo::Zoo(), folder / "empty");
  }
  return 0;
}

// Random bytes seldom make a pointer that is nearly right, so half of the changes are to whole
// words.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t max_size, unsigned seed) {
  std::minstd_rand random(seed);
  const std::size_t words = size / 8;
  if (words == 0 || random() % 2 == 0) {
    const std::size_t changed = LLVMFuzzerMutate(data, size, max_size);
    // Any other size is refused at the header.
    return random() % 16 == 0 ? changed : size;
  }
  std::uint64_t first = 0;
  std::uint64_t second = 0;
  const std::size_t at = 8 * (random() % words);
  const std::size_t other =
      8 * (random() % 2 == 0 ? random() % words : (at / 8 + random() % 6) % words);
  std::memcpy(&first, data + at, 8);
  std::memcpy(&second, data + other, 8);
  const std::uint64_t choices[] = {second,
                                   0,
                                   other,
                                   first + 8 * (random() % 9) - 32,
                                   first + 1,
                                   first - 1,
                                   first ^ (1ULL << random() % 64)};
  if (random() % 8 == 0) {
    std::memcpy(data + other, &first, 8);
    first = second;
  } else {
    first = choices[random() % std::size(choices)];
  }
  std::memcpy(data + at, &first, 8);
  // A word that has become a pointer, or has stopped being one, needs its bit to agree.
  std::uint64_t bitmap = 0;
  std::memcpy(&bitmap, data + std::min(size - 8, offsetof(hpvm_dc_header, bitmap)), 8);
  if (random() % 16 == 0 && bitmap < size && bitmap + at / 64 < size) {
    data[bitmap + at / 64] ^= 1U << (at / 8 % 8);
  }
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  run(data, size, false);
  return 0;
}
