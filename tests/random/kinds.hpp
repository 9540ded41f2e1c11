// Types whose declarations say too little, or too much, about what they lead to.
//
// One that has `prepare` is given a number by which to choose its shape. `parts` visits its values,
// and checks what else must hold in it.
#ifndef HPVM_TEST_KINDS_HPP
#define HPVM_TEST_KINDS_HPP

#include <memory_resource>
#include <new>
#include <random>

#include "check.hpp"
#include "walk.hpp"

// An optional in bytes.
template <class T>
class Maybe {
 public:
  Maybe() = default;
  Maybe(Maybe&& other) noexcept { *this = std::move(other); }
  Maybe& operator=(Maybe&& other) noexcept {
    reset();
    if (other) {
      new (bytes_) T(std::move(*other));
      is_full_ = true;
    }
    return *this;
  }
  ~Maybe() { reset(); }

  void emplace() {
    reset();
    new (bytes_) T();
    is_full_ = true;
  }
  bool has_value() const { return is_full_; }
  explicit operator bool() const { return is_full_; }
  T& operator*() { return *std::launder(reinterpret_cast<T*>(bytes_)); }

 private:
  void reset() {
    if (std::exchange(is_full_, false)) {
      std::destroy_at(&**this);
    }
  }

  bool is_full_ = false;
  alignas(T) unsigned char bytes_[sizeof(T)] HPVM_AS(T) HPVM_WHEN(is_full_) = {};
};

// It differs from one process to the next.
struct SeededHash {
  template <class Key>
  std::size_t operator()(const Key& key) const noexcept {
    static const std::size_t seed = std::random_device()();
    return (std::hash<Key>()(key) ^ seed) * 0x9E3779B97F4A7C15U >> 17;
  }
};

template <class Key, class Value>
struct Seeded {
  std::unordered_map<Key, Value, SeededHash> table;

  static Key key(std::size_t index) {
    if constexpr (std::is_arithmetic_v<Key>) {
      return static_cast<Key>(index * 3);
    } else {
      return Key(index * 9, 'k');
    }
  }
  void prepare(std::size_t shape) {
    for (std::size_t index = 0; index < shape % 4; ++index) {
      table[key(index)];
    }
  }
  template <class Visit>
  void parts(Visit& visit) {
    for (std::size_t index = 0; index < table.size(); ++index) {
      const auto found = table.find(key(index));
      CHECK(found != table.end());
      visit(found->second);
    }
  }
};

template <class T>
struct Aligning {
  using value_type = T;
  static constexpr std::align_val_t alignment{128};
  Aligning() = default;
  template <class Other>
  explicit Aligning(const Aligning<Other>& /*other*/) {}
  T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), alignment));
  }
  void deallocate(T* first, std::size_t /*count*/) { ::operator delete(first, alignment); }
  bool operator==(const Aligning& /*other*/) const { return true; }
  bool operator!=(const Aligning& /*other*/) const { return false; }
};

struct Lanes {
  std::vector<float, Aligning<float>> values;

  template <class Visit>
  void parts(Visit& visit) {
    visit(values);
    CHECK(test::is_aligned(values.data(), 128));
  }
};

// Each one's end is the next one's start.
struct Cursor {
  std::pmr::vector<short> samples{arena()};
  std::pmr::vector<short>::const_iterator next, stop;

  static std::pmr::memory_resource* arena() {
    static std::pmr::monotonic_buffer_resource resource;
    return &resource;
  }
  void prepare(std::size_t shape) {
    samples.resize(4 + (4 * (shape % 3)));
    next = samples.begin() + 1;
    stop = samples.end();
  }
  template <class Visit>
  void parts(Visit& visit) {
    CHECK(samples.empty() || (next == samples.begin() + 1 && stop == samples.end()));
    each_part(samples, visit);
  }
};

struct Expression {
  int kind = 0;
};

struct Call : Expression {
  std::string name;
  double weight = 0;
};

// Only the control blocks know how much these lead to.
struct Understated {
  std::shared_ptr<Expression> call;
  std::shared_ptr<double> numbers;
  std::size_t count = 0;

  void prepare(std::size_t shape) {
    call = std::make_shared<Call>();
    count = 1 + (shape % 5);
    numbers.reset(new double[count], std::default_delete<double[]>());
  }
  template <class Visit>
  void parts(Visit& visit) {
    if (call) {
      visit(static_cast<Call&>(*call).name);
      visit(static_cast<Call&>(*call).weight);
    }
    for (std::size_t index = 0; index < count; ++index) {
      visit(numbers.get()[index]);
    }
  }
};

// Its allocator's slack holds no elements.
template <class T>
struct Pointers {
  std::unique_ptr<T*[]> all;
  std::size_t count = 0;

  void prepare(std::size_t shape) {
    count = 1 + (shape % 4);
    all = std::make_unique<T*[]>(count);
  }
  template <class Visit>
  void parts(Visit& visit) {
    for (std::size_t index = 0; index < count; ++index) {
      visit(all[index]);
    }
  }
};

// A range over constant bytes that have zeros among them.
struct Constants {
  const char* begin = nullptr;
  const char* end = nullptr;

  void prepare(std::size_t shape) {
    static const char table[] = {1, 0, 3, 0, 0, 6, 7, 0, 9, 0};
    begin = table + (shape % 3);
    end = table + 5 + (shape % 5);
  }
  template <class Visit>
  void parts(Visit& visit) {
    for (const char* at = begin; at != end; ++at) {
      unsigned value = static_cast<unsigned char>(*at);
      visit.bits(value);
    }
  }
};

#endif
