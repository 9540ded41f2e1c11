// A graph of any size, with pointers at both ends of its snapshot.
#ifndef HPVM_TEST_LARGE_HPP
#define HPVM_TEST_LARGE_HPP

#include <numeric>
#include <string>
#include <vector>

#include "check.hpp"

struct Large {
  explicit Large(std::size_t mebibytes) : numbers(mebibytes << 17), last(&numbers.back()) {
    std::iota(numbers.begin(), numbers.end(), 0);
  }

  void check(std::size_t mebibytes) const {
    CHECK(numbers.size() == mebibytes << 17 && last == &numbers.back() &&
          after.at(1) == std::string(40, 'a'));
    for (std::size_t index = 0; index < numbers.size(); ++index) {
      CHECK(numbers[index] == index);
    }
  }

  std::vector<std::size_t> numbers;
  const std::size_t* last;
  std::vector<std::string> after{"", std::string(40, 'a')};
};

#endif
