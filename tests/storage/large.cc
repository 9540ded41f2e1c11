// large MEBIBYTES FILE saves, loads, maps, sends, receives and restores a graph of that size.
#include "large.hpp"

#include <memory>
#include <thread>

int main(int count, char** arguments) {
  CHECK(count == 3);
  const std::size_t size = std::strtoul(arguments[1], nullptr, 10);
  test::ok(hpvm::save(hpvm_do_snapshot(std::make_unique<Large>(size).get()), arguments[2]));
  test::ok(hpvm::load<Large>(arguments[2]));

  int ends[2];
  CHECK(pipe(ends) == 0);
  std::thread sender([&] {
    const auto mapped = test::ok(hpvm::map<Large>(arguments[2]));
    mapped.view()->check(size);
    test::ok(hpvm::send(ends[1], mapped));
  });
  const auto received = test::ok(hpvm::receive<Large>(ends[0], {2 * size << 20}));
  sender.join();
  received.view()->check(size);
  std::unique_ptr<Large>(test::ok(hpvm::restore(received)))->check(size);
}
