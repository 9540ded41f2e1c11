// The command line of `compare` and `scale`: names that narrow a run, and options.
#ifndef BENCH_WORDS_HPP
#define BENCH_WORDS_HPP

#include <set>

#include "timing.hpp"

namespace bench {

class Words {
 public:
  Words(int argc, char** argv) : left_(argv + 1, argv + argc) {}

  // Those of `names` that were given, or all if none was.
  template <class Names>
  std::set<std::string> choose(const Names& names) {
    std::set<std::string> chosen;
    for (const auto& name : names) {
      if (left_.erase(name) > 0) {
        chosen.insert(name);
      }
    }
    return chosen.empty() ? std::set<std::string>(names.begin(), names.end()) : chosen;
  }

  // What follows `start`, such as "--rounds=", in a word.
  std::string option(const std::string& start, const char* otherwise) {
    const auto word = left_.lower_bound(start);
    if (word == left_.end() || word->compare(0, start.size(), start) != 0) {
      return otherwise;
    }
    return left_.extract(word).value().substr(start.size());
  }

  void require_no_more() const {
    for (const std::string& word : left_) {
      require(false, word.c_str(), "no workload, measure, library or option has this name");
    }
  }

 private:
  std::set<std::string> left_;
};

}  // namespace bench

#endif
