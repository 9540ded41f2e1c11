// Plain arrays arrive whole in a snapshot too large for the cache, whatever their lengths.
#include "check.hpp"

#include <cstddef>
#include <random>
#include <vector>

struct Rows {
  std::vector<std::vector<unsigned char>> rows;
};

int main() {
  std::minstd_rand dice(1);
  Rows original;
  for (std::size_t total = 0; total < (std::size_t{24} << 20);) {
    auto& row = original.rows.emplace_back(dice() % 900000);
    for (auto& byte : row) {
      byte = static_cast<unsigned char>(dice());
    }
    total += row.size();
  }

  const auto alone = hpvm_do_snapshot(&original);
  hpvm::Snapshot<Rows> reused;
  for (const unsigned threads : {1, 2}) {
    hpvm::set_threads(threads);
    test::ok(hpvm::snapshot_into(reused, &original));
    CHECK(test::same_bytes(alone.buf, reused.buf));
    CHECK(test::ok(hpvm::open<Rows>(reused.buf, reused.buf->total_size()))->rows == original.rows);
  }
}
