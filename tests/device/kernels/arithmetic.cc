// arithmetic BUNDLE DEVICE: plain code that the optimizer turns into what SPIR-V cannot hold.
#include "check.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <random>
#include <vector>

using Word = std::uint64_t;

template <class T>
Word overflows(Word left, Word right) {
  const auto a = static_cast<T>(left);
  const auto b = static_cast<T>(right);
  T sum = 0;
  T difference = 0;
  T product = 0;
  return (__builtin_add_overflow(a, b, &sum) ? 1 : Word(sum) * 3) +
         (__builtin_sub_overflow(a, b, &difference) ? 2 : Word(difference) * 5) +
         (__builtin_mul_overflow(a, b, &product) ? 4 : Word(product) * 7);
}

template <class T>
Word saturated(Word left, Word right) {
  const long a = static_cast<T>(left);
  const long b = static_cast<T>(right);
  const long least = std::numeric_limits<T>::min();
  const long most = std::numeric_limits<T>::max();
  return Word(T(std::clamp(a + b, least, most))) * 3 + Word(T(std::clamp(a - b, least, most)));
}

Word chosen(Word a, Word b) {
  switch (a & 3) {
    case 0:
      return b * 3;
    case 1:
      return b + 7;
    case 2:
      return b / 5;
    default:
      return 9;
  }
}

// Its locals are more than a driver's largest group has room for.
Word sorted(Word seed) {
  std::minstd_rand random(static_cast<unsigned>(seed));
  std::pair<float, int> items[400];
  for (int i = 0; i < 400; ++i) {
    items[i] = {std::uniform_real_distribution<float>(0, 50)(random), i};
  }
  std::sort(items, items + 400, [](auto& a, auto& b) { return int(a.first) < int(b.first); });
  Word all = 0;
  for (const auto& item : items) {
    all = all * 31 + static_cast<Word>(item.second);
  }
  return all;
}

constexpr std::size_t results = 6;

HPVM_KERNEL void compute(const Word* in, Word* all) {
  const Word a = in[hpvm::global_id(0)];
  const Word b = in[hpvm::global_id(1)];
  Word* out = all + results * (hpvm::global_id(1) * hpvm::global_size(0) + hpvm::global_id(0));
  __builtin_prefetch(out);
  out[0] = overflows<long>(a, b) ^ overflows<Word>(a, b) ^ overflows<int>(a, b) ^
           overflows<unsigned char>(a, b);
  out[1] = saturated<int>(a, b) ^ saturated<unsigned>(a, b) ^ saturated<short>(a, b) ^
           (a + b < a ? ~Word{0} : a + b);
  out[2] = chosen(a, b);
  Word sum = 0;
  for (Word i = 0; i < a % 100; ++i) {
    sum += i;
  }
  out[3] = sum;
  out[4] = static_cast<Word>(static_cast<long>(static_cast<float>(a < b ? -1 : 0) * 2.5F));
  out[5] = sorted(a ^ b);
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  std::vector<Word> in;
  for (const int bits : {0, 7, 8, 15, 31, 32, 62, 63}) {
    const Word edge = Word{1} << bits;
    in.insert(in.end(),
              {edge - 1, edge, edge + 1, edge * 3, -edge, -edge - 1, 1 - edge, edge * 0x9E3779B9});
  }
  const hpvm::LaunchSize size = {in.size(), in.size()};
  std::vector<Word> on_host(results * size.x * size.y);
  std::vector<Word> on_device(on_host.size());
  hpvm::run_on_host(size, compute, in.data(), on_host.data());
  const hpvm::DeviceProgram program =
      test::ok(test::ok(hpvm::Device::open(argv[2])).load_file(argv[1]));
  test::ok(program.launch("compute", size, hpvm::host_array(in.data(), in.size()),
                          hpvm::host_array(on_device.data(), on_device.size())));
  CHECK(on_device == on_host && on_host[results * size.x + 4] == static_cast<Word>(-2));
}
