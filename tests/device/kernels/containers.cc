// containers BUNDLE DEVICE: the standard library gives a kernel what it gives the host.
#include "check.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

struct __attribute__((packed)) Packed {
  char tag;
  const int* target;
};

class World {
 public:
  World() {
    for (int i = 0; i < 40; ++i) {
      tree[i * 7 % 41] = i;
      table["key number " + std::string(static_cast<std::size_t>(i), 'x')] = i;
      queue.push_front(i * i);
      bits.push_back(i % 3 == 0);
    }
    for (const auto& [key, value] : table) {
      keys.push_back(key);
    }
    std::sort(keys.begin(), keys.end());
    packed.target = &*hidden_.shared;
  }

  int hidden() const { return *hidden_.shared + hidden_.flags; }

  std::map<int, int> tree, lone = {{1, 2}};
  std::unordered_map<std::string, int> table;
  std::vector<std::string> keys;
  std::deque<int> queue;
  std::vector<bool> bits;
  std::list<int> from = {1, 2, 3, 4}, to = {8, 9};
  std::optional<std::vector<int>> maybe = std::vector<int>{5, 6};
  std::variant<int, std::string> either = std::string("a text too long to lie in its string");
  Packed packed = {'p', nullptr};
  std::atomic<long> sum = 0;
  std::atomic<int> highest = 0;
  std::array<long, 8> whole = {};

 private:
  struct Hidden {
    std::shared_ptr<int> shared = std::make_shared<int>(77);
    int flags : 5;
  } hidden_ = {std::make_shared<int>(77), 9};
};

// None of this may keep the kernels from being built.
std::mutex host_lock;
thread_local int host_calls = 0;
void host_only(const World& world) {
  const std::lock_guard<std::mutex> held(host_lock);
  try {
    std::cout << world.tree.at(++host_calls) << '\n';
  } catch (const std::out_of_range& error) {
    throw std::runtime_error(error.what());
  } catch (int number) {
    throw number + 1;
  }
}

constexpr int primes[] = {2, 3, 5, 7};

HPVM_KERNEL void containers(HpvmBuf* buf) {
  World& world = *use_on_device<World>(buf);
  long& result = world.whole[hpvm::global_id()];
  const auto add = [&](long value) { result = (result * 31 + value) % 1000003; };
  const int id = static_cast<int>(hpvm::global_id());
  world.sum += id;
  for (int seen = world.highest; seen < id && !world.highest.compare_exchange_weak(seen, id);) {
  }
  switch (id) {
    case 0:
      for (const auto* tree : {&world.tree, &world.lone}) {
        std::for_each(tree->begin(), tree->end(), [&](auto& pair) { add(pair.second); });
        std::for_each(tree->rbegin(), tree->rend(), [&](auto& pair) { add(pair.first); });
      }
      break;
    case 1:
      for (const std::string& key : world.keys) {
        const auto found = world.table.find(key);
        add(found == world.table.end() ? -1 : found->second);
      }
      break;
    case 2:
      add(world.keys[0] == "key number " ? 1 : 0);
      add(world.keys[3] < world.keys[4] ? 1 : 0);
      add(static_cast<long>(world.keys[5].find("r x")));
      break;
    case 3:
      for (std::size_t i = 0; i < world.queue.size(); ++i) {
        add(world.bits[i] ? world.queue[i] : primes[i % 4]);
      }
      break;
    case 4:
      world.to.splice(std::next(world.to.begin()), world.from, std::next(world.from.begin()),
                      world.from.end());
      std::for_each(world.to.begin(), world.to.end(), add);
      break;
    case 5:
      add(world.maybe ? world.maybe->back() : 0);
      add(std::get_if<std::string>(&world.either)->back());
      break;
    case 6:
      add(*world.packed.target);
      add(world.hidden());
      break;
    default:
      add(world.tree.lower_bound(20)->second);
      add(static_cast<long>(buf->total_size()));
  }
  done_use_on_device(buf);
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const World original;
  auto on_device = hpvm_do_snapshot(&original);
  const auto on_host = hpvm_do_snapshot(&original);
  const hpvm::DeviceProgram program =
      test::ok(test::ok(hpvm::Device::open(argv[2])).load_file(argv[1]));
  test::ok(program.launch("containers", 8, on_device));
  hpvm::run_on_host(8, containers, on_host.buf);

  const auto result = on_device.view();
  const auto expected = on_host.view();
  CHECK(result->whole == expected->whole && result->whole[6] == 77 * 31 + 86);
  CHECK(result->sum == 28 && result->highest == 7);
  CHECK(result->to == std::list<int>{8, 2, 3, 4, 9} && result->from == std::list<int>{1});
}
