// Threads allocate, free each other's blocks, and fork, all at once.
#include <atomic>
#include <thread>
#include <vector>

#include "check.hpp"

static std::atomic<std::size_t*> cells[256];

static void churn(std::size_t state, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    const std::size_t words = 2 + (state >> 40) % (round % 64 == 0 ? 9000 : 40);
    auto* block = static_cast<std::size_t*>(hpvm_malloc(words * sizeof(std::size_t)));
    block[0] = words;
    block[words - 1] = ~words;
    if (std::size_t* old = cells[(state >> 20) % 256].exchange(block)) {
      CHECK(old[old[0] - 1] == ~old[0]);
      hpvm_free(old);
    }
  }
}

int main() {
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (std::size_t seed = 0; seed < 4; ++seed) {
    threads.emplace_back(churn, seed, 300000);
  }
  for (int i = 0; i < 20; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      churn(9, 2000);
      std::_Exit(0);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
}
