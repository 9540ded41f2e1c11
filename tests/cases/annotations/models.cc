// A user teaches the tool the classes of a library that cannot be edited.
#include <cstdlib>
#include <string>

#include "round_trip.hpp"

namespace lib {
inline namespace v2 {

inline int blocks = 0;
inline void* take(std::size_t size) { return ++blocks, std::malloc(size); }
inline void give(void* block) { blocks -= block != nullptr ? 1 : 0, std::free(block); }

template <class T, unsigned N>
class Small {
 public:
  Small() = default;
  Small(const Small&) = delete;
  Small& operator=(const Small&) = delete;
  ~Small() { clear(); }

  void push(T value) {
    if (size_ == capacity_) {
      auto* larger = static_cast<T*>(take(sizeof(T) * 2 * capacity_));
      std::uninitialized_move_n(static_cast<T*>(first_), size_, larger);
      clear();
      first_ = larger;
      capacity_ *= 2;
    }
    new (static_cast<T*>(first_) + size_++) T(std::move(value));
  }
  const T& operator[](unsigned index) const { return static_cast<const T*>(first_)[index]; }
  unsigned size() const { return size_; }
  bool is_small() const { return first_ == room_; }

 private:
  void clear() {
    std::destroy_n(static_cast<T*>(first_), size_);
    give(is_small() ? nullptr : first_);
  }

  void* first_ = room_;
  unsigned size_ = 0, capacity_ = N;
  alignas(T) char room_[N * sizeof(T)];
};

struct Blob {
  int weight;
};
enum Tag { number_tag, blob_tag };

struct Value {
  Tag tag = number_tag;
  unsigned flags : 3;
  union {
    long number;
    void* blob;
  };
  std::string cache;
  void* handle;
  ~Value() { delete static_cast<Blob*>(tag == blob_tag ? blob : nullptr); }
};

}  // namespace v2
}  // namespace lib

// clang-format off

// This one is for a version that has other fields.
HPVM_MODEL(lib::Small<T> { begin_ HPVM_COUNT(end_ - begin_) HPVM_STORAGE; });
HPVM_MODEL(lib::Small<T, N> {
  is_small = first_ == addressof(room_);
  HPVM_REQUIRE(is_small ? capacity_ == N : size_ > 0);
  first_ HPVM_WHEN(is_small) HPVM_INSIDE(room_);
  room_ HPVM_WHEN(is_small) HPVM_AS(T) HPVM_COUNT(size_);
  first_ HPVM_WHEN(!is_small) HPVM_AS(T) HPVM_COUNT(size_) HPVM_STORAGE(lib::give, lib::take);
  capacity_ HPVM_BECOMES(is_small ? N : size_);
});

HPVM_MODEL(lib::Value {
  HPVM_REQUIRE(flags != 7, "is locked; unlock it");
  number HPVM_WHEN(tag == number_tag);
  blob HPVM_WHEN(tag == lib::blob_tag) HPVM_AS(lib::Blob) HPVM_STORAGE;
  cache, handle HPVM_SKIP;
});

// clang-format on

struct Root {
  lib::Small<std::string, 2> few, many;
  lib::Value plain, boxed;
};

const std::string text(40, 't');

Root* make() {
  auto* own = new Root();
  own->few.push(text);
  for (int i = 0; i < 3; ++i) {
    own->many.push(text + std::to_string(i));
  }
  own->plain.number = 5;
  own->plain.flags = 3;
  own->plain.cache = text;
  own->plain.handle = own;
  own->boxed.tag = lib::blob_tag;
  own->boxed.blob = new lib::Blob{6};
  return own;
}

void verify(const Root& own) {
  CHECK(own.few.is_small() && own.few[0] == text && own.few.size() == 1);
  CHECK(!own.many.is_small() && own.many[2] == text + "2" && own.many.size() == 3);
  CHECK(own.plain.number == 5 && own.plain.flags == 3 && own.plain.cache.empty());
  CHECK(own.plain.handle == nullptr && static_cast<lib::Blob*>(own.boxed.blob)->weight == 6);
}

int main() {
  test::round_trip<Root>(make, verify, [](Root& own) {
    CHECK(lib::blocks == 1);
    for (int i = 0; i < 20; ++i) {
      own.few.push(text);
      own.many.push(text);
    }
  });
  CHECK(lib::blocks == 0);
  const std::unique_ptr<Root> own(make());
  own->boxed.flags = 7;
  CHECK(test::fails(hpvm::try_snapshot(own.get()), hpvm::ErrorCode::bad_object,
                    "`Root.boxed` is locked; unlock it"));
}
