// A stream over memory that is already mapped, so an archive pays for no growth and no page fault.
#ifndef BENCH_PEERS_MEMORY_HPP
#define BENCH_PEERS_MEMORY_HPP

#include <cstring>
#include <streambuf>
#include <vector>

#include "../trip.hpp"

namespace bench {

class Memory final : public std::streambuf {
 public:
  void rewind() { cursor_ = bytes_.data(); }
  char* data() { return bytes_.data(); }
  std::size_t written() const { return written_; }
  // Ends the writing, and starts the reading.
  void turn() {
    written_ = position();
    rewind();
  }
  std::size_t position() const { return static_cast<std::size_t>(cursor_ - bytes_.data()); }

 protected:
  std::streamsize xsputn(const char* from, std::streamsize size) override {
    std::memcpy(cursor_, from, static_cast<std::size_t>(size));
    cursor_ += size;
    return size;
  }
  std::streamsize xsgetn(char* to, std::streamsize size) override {
    std::memcpy(to, cursor_, static_cast<std::size_t>(size));
    cursor_ += size;
    return size;
  }

 private:
  std::vector<char> bytes_ = std::vector<char>(room);
  char* cursor_ = bytes_.data();
  std::size_t written_ = 0;
};

}  // namespace bench

#endif
