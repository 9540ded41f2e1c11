// A field that a snapshot lacks gets what the program's own code would give it.
#include <array>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "migrate.hpp"

namespace v1 {
struct Initialized {
  int kept;
};
struct Empty : Initialized {};
struct Constructed : Initialized {};
struct WithoutDefault : Initialized {};
struct NeedsConstructor : Initialized {};
struct Throws : Initialized {};
struct Refers : Initialized {};
template <class T>
struct Generic : Initialized {};
struct Cameras : Initialized {};
struct Doubled : Initialized {};
struct Watched : Initialized {};
struct Rooted {
  std::shared_ptr<int> root;
};
struct Gains {
  float gains[2];
};
}  // namespace v1

int alive = 0;
bool is_ready = false;
constexpr int limit = 40;
int computed() { return 41; }

namespace v2 {
enum class Mode { off, on };
struct Inner {
  int depth = 3;
  std::string name = "inner";
};
struct Initialized {
  int kept = -1;
  double gain = 1.5;
  float scale{0.1F};
  Mode mode = Mode::on;
  long sum = limit + computed();
  unsigned bits : 3;
  std::string text = "a text that does not fit in place";
  std::map<std::string, int> counts{{"boots", 1}};
  short cells[3] = {1, 2};
  std::shared_ptr<Inner> own = std::make_shared<Inner>();
  const int* self = &kept;
  Inner inner, many[2];
};
struct Empty {
  explicit Empty(int value) : kept(value) {}
  int kept, number;
  std::string text;
  std::vector<int> vector;
  std::deque<int> deque;
  std::list<int> list;
  std::map<int, int> map;
  std::unordered_map<std::string, int> table;
  std::optional<Inner> optional;
  std::variant<Inner, int> variant;
  std::array<Inner, 2> array;
  std::unique_ptr<int> unique;
  std::shared_ptr<int> shared;
  std::weak_ptr<int> weak;
  int* raw;
  std::recursive_mutex mutex;
  std::mt19937 random;
};
class Base {
 public:
  int from_base() const { return from_base_; }

 protected:
  explicit Base(int value) : from_base_(value) {}

 private:
  int from_base_;
};
class Constructed : public Base {
 public:
  Constructed() : Base(5), flags(6), values_(3, 7) { ++alive; }
  ~Constructed() { --alive; }
  int last() const { return values_.back(); }
  int kept, left_alone;
  unsigned flags : 4;

 private:
  std::vector<int> values_;
};
struct WithoutDefault {
  explicit WithoutDefault(int value) : kept(value) {}
  int kept;
  int number = limit + 2;
  std::vector<double> weights{0.1, 1e300};
  Inner inner;
};
struct NeedsConstructor {
  explicit NeedsConstructor(int value) : kept(value) {}
  int kept;
  int number = computed();
};
struct Throws {
  int kept;
  int number = is_ready ? 1 : throw std::runtime_error("too early");
};
struct Refers {
  int kept;
  int& other;
};
struct Cameras {
  Cameras() : all{std::make_shared<int>(5)}, active(all[0]), raw(active.get()), place(all.data()) {}
  int kept;
  std::vector<std::shared_ptr<int>> all;
  std::shared_ptr<int> active;
  const int* raw;
  const std::shared_ptr<int>* place;
  int radius = 2, diameter = 2 * radius;
};
struct Doubled {
  int kept = 0;
  int twice = 2 * kept;
};
struct Watched : std::enable_shared_from_this<Watched> {
  int kept;
};
struct Rooted {
  Rooted() : root(std::make_shared<int>()), current(root.get()) {}
  std::shared_ptr<int> root;
  const int* current;
};
struct Gains {
  double gains[3] = {1, 1, 1};
};
// Its default constructor compiles only for some arguments.
template <class T>
struct Generic {
  Generic() : optional(T()) {}
  explicit Generic(T value) : optional(value) {}
  int kept;
  T* none = nullptr;
  int number = limit;
  std::optional<T> optional;
};
}  // namespace v2

int main() {
  const std::vector<v1::Initialized> two{{1}, {2}};
  test::migrates<std::vector<v2::Initialized>>(two, [](const std::vector<v2::Initialized>& all) {
    CHECK(all[1].kept == 2 && all[0].own != all[1].own);
    for (const v2::Initialized& own : all) {
      CHECK(own.gain == 1.5 && own.scale == 0.1F && own.mode == v2::Mode::on && own.sum == 81);
      CHECK(own.bits == 0 && own.text.size() == 33 && own.counts.at("boots") == 1);
      CHECK(own.cells[1] == 2 && own.cells[2] == 0 && own.self == &own.kept);
      CHECK(own.own.use_count() == 1 && own.own->name == "inner");
      CHECK(own.inner.depth == 3 && own.many[1].name == "inner");
    }
  });

  const auto is_empty = [](v2::Empty& own) {
    CHECK(own.kept == 1 && own.number == 0 && own.text.empty() && own.vector.empty());
    CHECK(own.deque.empty() && own.list.empty() && own.map.empty() && own.table.count("") == 0);
    CHECK(!own.optional && std::get<0>(own.variant).depth == 3 && own.array[1].name == "inner");
    CHECK(!own.unique && !own.shared && own.weak.expired() && own.raw == nullptr);
    CHECK(own.random == std::mt19937() && own.mutex.try_lock() && own.mutex.try_lock());
    own.mutex.unlock();
    own.mutex.unlock();
  };
  test::migrates<v2::Empty>(v1::Empty{{1}}, is_empty, [](v2::Empty& own) {
    own.deque.push_front(1);
    own.list.push_back(1);
    own.map[1] = own.table["one"] = 1;
    CHECK(own.table.max_load_factor() == 1);
  });

  {
    const auto constructed = test::ok(test::as<v2::Constructed>(v1::Constructed{{1}}));
    const auto own = constructed.view();
    CHECK(own->kept == 1 && own->from_base() == 5 && own->flags == 6 && own->last() == 7);
    CHECK(own->left_alone == 0 && alive == 0);
  }
  test::migrates<v2::WithoutDefault>(v1::WithoutDefault{{1}}, [](const v2::WithoutDefault& own) {
    CHECK(own.number == 42 && own.weights == std::vector<double>{0.1, 1e300} &&
          own.inner.depth == 3);
  });
  CHECK(test::is_refused_as<v2::NeedsConstructor>(
      v1::NeedsConstructor{{1}},
      {"needs a value for `number`", "give the class one that is public"}));
  CHECK(
      test::is_refused_as<v2::Refers>(v1::Refers{{1}}, {"`v2::Refers.other`", "cannot be empty"}));

  // New fields share with each other. What depends on a stored field cannot be made in advance.
  test::migrates<v2::Cameras>(v1::Cameras{{1}}, [](const v2::Cameras& own) {
    CHECK(own.active == own.all.at(0) && own.raw == own.active.get() && *own.raw == 5);
    CHECK(own.place == own.all.data() && own.diameter == 4);
  });
  CHECK(test::is_refused_as<v2::Doubled>(v1::Doubled{{1}}, {"its initializer reads `kept`"}));
  CHECK(test::is_refused_as<v2::Rooted>(v1::Rooted{}, {"`current`", "shares an object"}));
  CHECK(test::is_refused_as<v2::Watched>(v1::Watched{{1}}, {"`enable_shared_from_this`"}));
  test::migrates<v2::Gains>(v1::Gains{{3, 4}}, [](const v2::Gains& own) {
    CHECK(own.gains[0] == 3 && own.gains[1] == 4 && own.gains[2] == 1);
  });

  CHECK(test::is_refused_as<v2::Throws>(v1::Throws{{1}}, {"has thrown an exception (too early)"}));
  is_ready = true;
  test::migrates<v2::Throws>(v1::Throws{{1}}, [](const auto& own) { CHECK(own.number == 1); });

  test::migrates<v2::Generic<int>>(
      v1::Generic<int>{{1}}, [](const auto& own) { CHECK(own.optional == 0 && own.number == 40); });
  CHECK(test::is_refused_as<v2::Generic<v2::WithoutDefault>>(
      v1::Generic<v1::WithoutDefault>{{1}}, {"cannot call the default constructor"}));
}
