// What the comparison asks of each library.
#ifndef BENCH_CONTENDER_HPP
#define BENCH_CONTENDER_HPP

#include <memory>

#include "workloads.hpp"

namespace bench {

// One library on one workload, with buffers that it keeps between rounds.
class Contender {
 public:
  // Cap'n Proto has destructors that may throw.
  virtual ~Contender() noexcept(false) {}

  virtual void write() = 0;
  // Makes what was written usable.
  virtual void open() = 0;
  virtual Digest read() const = 0;
  // Undoes `open`.
  virtual void close() = 0;
  virtual std::size_t size() const = 0;
};

using Entry = std::unique_ptr<Contender>;

// Each peer's file instantiates its function for these.
#define BENCH_FOR_EACH_WORKLOAD(function)  \
  template Entry function(const Dense&);   \
  template Entry function(const Records&); \
  template Entry function(const Tree&);    \
  template Entry function(const Graph&);   \
  template Entry function(const Map&);     \
  template Entry function(const Small&)

template <class T>
Entry with_cereal(const T& original);
template <class T>
Entry with_boost(const T& original);
template <class T>
Entry with_flatbuffers(const T& original);
template <class T>
Entry with_capnp(const T& original);

// More than any peer writes.
constexpr std::size_t room = std::size_t{64} << 20;

}  // namespace bench

#endif
