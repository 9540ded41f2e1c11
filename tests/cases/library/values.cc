// Numeric types, atomics and paths keep their values. Mutexes arrive unlocked.
#include <atomic>
#include <bitset>
#include <complex>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <shared_mutex>
#include <valarray>
#include <vector>

#include "check.hpp"

static const char* const names[] = {"", "/", "name", "/usr/a rather long folder name/file.txt",
                                    "a/b/"};

struct Root {
  std::valarray<double> numbers{1, 2, 3}, none;
  std::bitset<100> bits{5};
  std::complex<double> complex{1, 2};
  std::atomic<long> counter{7};
  std::atomic<int*> pointer{hpvm_new<int>(8)};
  std::vector<std::filesystem::path> paths{std::begin(names), std::end(names)};
  std::mutex mutex;
  std::recursive_mutex recursive;
  std::shared_mutex shared;
  std::timed_mutex timed;
  std::condition_variable condition;
};

int main() {
  test::in_new_process<Root>(
      [] {
        Root root;
        root.paths.emplace_back("was/long") = "short";
        const std::scoped_lock held(root.mutex, root.recursive, root.shared, root.timed);
        return hpvm_do_snapshot(&root);
      },
      [](Root& root) {
        CHECK(root.numbers.sum() == 6 && root.none.size() == 0 && root.bits.count() == 2);
        CHECK(root.complex.imag() == 2 && ++root.counter == 8 && *root.pointer == 8);
        for (std::size_t i = 0; i < std::size(names); ++i) {
          const std::filesystem::path expected = names[i];
          CHECK(root.paths[i] == expected && root.paths[i].filename() == expected.filename());
          CHECK(std::equal(expected.begin(), expected.end(), root.paths[i].begin(),
                           root.paths[i].end()));
        }
        CHECK(root.paths.back() / "x" == "short/x");
        CHECK(std::try_lock(root.mutex, root.recursive, root.shared, root.timed) == -1);
        CHECK(root.recursive.try_lock());
        root.condition.notify_all();
      });
}
