// What a std::any is stored as: an object of a polymorphic class for the type that it holds.
// Generated code registers those types. `Any` is always std::any, whose header is left out.
#ifndef HPVM_DCLIB_DETAIL_ANY_HPP
#define HPVM_DCLIB_DETAIL_ANY_HPP

#include <utility>

namespace hpvm::detail {

// Makes `any_cast<T>(...)` a call, which then finds the library's function by its argument.
template <class T>
void any_cast();

template <class Any>
struct AnyHolder {
  virtual ~AnyHolder() = default;
  virtual Any any() const = 0;
};

template <class Any, class T>
struct Held final : AnyHolder<Any> {
  explicit Held(const T& own) : value(own) {}
  Any any() const override { return Any(value); }

  T value;
};

// adapters/standard.hpp has its model.
template <class Any>
struct AnyValue {
  AnyValue() = default;
  explicit AnyValue(AnyHolder<Any>* own) : held(own) {}
  AnyValue(AnyValue&& other) noexcept : held(std::exchange(other.held, nullptr)) {}
  AnyValue& operator=(AnyValue&&) = delete;
  ~AnyValue() { delete held; }

  AnyHolder<Any>* held = nullptr;
};

// One file's entry for a type. Libraries may be loaded and unloaded while snapshots are taken.
template <class Any>
struct AnyType {
  const void* (*find)(const Any&);
  AnyHolder<Any>* (*copy)(const void* value);
  AnyType* next;

  template <class T>
  static constexpr AnyType of() {
    return {[](const Any& any) -> const void* { return any_cast<T>(&any); },
            [](const void* value) -> AnyHolder<Any>* {
              return new Held<Any, T>(*static_cast<const T*>(value));
            },
            nullptr};
  }

  // Null if no entry is for its type. A copy constructor may take a snapshot, so it runs unlocked.
  static AnyHolder<Any>* copy_of(const Any& any) {
    const AnyType* entry = entry_for(any);
    return entry == nullptr ? nullptr : entry->copy(entry->find(any));
  }

  void add() {
    const Lock lock;
    *link_to(nullptr) = this;
  }

  void remove() {
    const Lock lock;
    *link_to(this) = std::exchange(next, nullptr);
  }

 private:
  struct Lock {
    Lock() {
      while (__atomic_test_and_set(&is_locked, __ATOMIC_ACQUIRE)) {
      }
    }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() { __atomic_clear(&is_locked, __ATOMIC_RELEASE); }
  };

  static AnyType** link_to(const AnyType* wanted) {
    AnyType** link = &first;
    while (*link != wanted) {
      link = &(*link)->next;
    }
    return link;
  }

  static const AnyType* entry_for(const Any& any) {
    const Lock lock;
    const AnyType* entry = any.has_value() ? first : nullptr;
    while (entry != nullptr && entry->find(any) == nullptr) {
      entry = entry->next;
    }
    return entry;
  }

  static inline AnyType* first = nullptr;
  static inline bool is_locked = false;
};

}  // namespace hpvm::detail

#endif
