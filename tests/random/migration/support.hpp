// What the generated programs call. Each is run as `PROGRAM save FOLDER`, and then with `check`.
#ifndef HPVM_TEST_MIGRATION_SUPPORT_HPP
#define HPVM_TEST_MIGRATION_SUPPORT_HPP

#include <array>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <optional>
#include <unordered_map>
#include <variant>
#include <vector>

#include "migrate.hpp"

template <class Place, class Value>
void set(Place& place, Value value) {
  if constexpr (std::is_class_v<Place>) {
    place = value;
  } else {
    place = static_cast<Place>(value);
  }
}

template <class Sequence>
void resize(Sequence& sequence, std::size_t count) {
  sequence = Sequence(count);
}

template <class T>
T& engage(std::optional<T>& optional) {
  return optional.emplace();
}

template <class Pointer>
auto& create(Pointer& pointer) {
  return *(pointer = std::make_unique<typename Pointer::element_type>());
}

template <class Map, class Value>
auto key(const Map& /*map*/, Value value) {
  return static_cast<typename Map::key_type>(value);
}

inline bool equals(long double found, long wanted) { return found == wanted; }
inline bool equals(const std::string& found, const char* wanted) { return found == wanted; }

template <class Old, class New>
void run(char** arguments, int number, void (*build)(Old*), void (*verify)(const New&, bool),
         const char* refusal) {
  const std::string file = arguments[2] + ("/" + std::to_string(number));
  if (std::string(arguments[1]) == "save") {
    const auto root = std::make_unique<Old>();
    build(root.get());
    test::ok(hpvm::save(test::ok(hpvm::try_snapshot(root.get(), {hpvm::Untracked::error})), file));
    return;
  }
  auto loaded = hpvm::load<New>(file, test::migrating());
  if (refusal != nullptr) {
    CHECK(test::fails(loaded, hpvm::ErrorCode::wrong_type, refusal));
    return;
  }
  const hpvm::Snapshot<New> migrated = test::ok(std::move(loaded));
  verify(*migrated.view(), true);
  verify(*std::unique_ptr<New>(test::ok(hpvm::restore(migrated))), false);
}

#endif
