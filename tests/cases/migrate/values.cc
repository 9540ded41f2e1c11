// Numbers are converted if they fit exactly, and enumerators and alternatives are matched by name.
#include <atomic>
#include <chrono>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "migrate.hpp"

template <class T>
struct One {
  T value;
};

namespace v1 {
enum class Kind : signed char { unknown = -2, camera = 0, laser, sonar };
enum Flags : unsigned { read = 1, write = 2 };
enum class Level { low, high, last = high };
struct Bits {
  Kind kind : 3;
  int small : 4;
  int wide;
  Kind whole;
};
struct Point {
  int x, y, z;
};
struct Axis {
  int Point::*along, Point::*none;
};
struct Word {
  std::string text;
};
enum Tag { number, text };
struct Tagged {
  Tag tag;
  union {
    int count HPVM_WHEN(tag == number);
    const char* name HPVM_STRING HPVM_WHEN(tag == text);
  };
};
struct Counted {
  int rows, columns;
  short cells[6] HPVM_COUNT(rows* columns);
};
struct Recounted : Counted {};
}  // namespace v1

namespace v2 {
enum class Kind : long { radar = 7, lidar HPVM_WAS(laser) = 1, camera = 2, unknown = -3 };
enum Flags : unsigned { read = 1, write = 2, run = 4 };
enum class Level { low, high, higher, last = higher };
enum class HPVM_WAS(Level) HPVM_DROPPED(last) Grade{low, high, higher, last = higher};
enum class HPVM_WAS(Kind) Merged { camera, ranger HPVM_WAS(laser, sonar) };
enum class HPVM_WAS(Kind) Sort { lens, laser };
struct Bits {
  Kind whole : 4;
  int wide : 5;
  long small;
  Kind kind;
};
struct Point {
  int z, y, across HPVM_WAS(x);
};
struct Axis {
  int Point::*along, Point::*none, Point::*added;
};
struct Word {
  int length = -1;
  std::string text;
};
enum Tag { nothing, text, number };
struct Tagged {
  union {
    long amount HPVM_WAS(count) HPVM_WHEN(tag == number);
    const char* name HPVM_STRING HPVM_WHEN(tag == text);
  };
  Tag tag;
};
struct Counted {
  long cells[8] HPVM_COUNT(rows* columns);
  char columns, rows;
};
struct Recounted {
  int rows, columns;
  short cells[6] HPVM_COUNT(rows);
};
}  // namespace v2

HPVM_ANNOTATE(v2::Sort, lens, HPVM_WAS(camera));

template <class New, class Old>
bool is_refused(Old value, const char* text) {
  return test::is_refused_as<One<New>>(One<Old>{value}, {".value` ", text});
}

template <class New, class Old>
New as_root(const Old& value) {
  const auto snapshot = test::ok(test::as<New>(value));
  return *snapshot.view();
}

template <class New, class Old>
New number(Old value) {
  const auto snapshot = test::ok(test::as<One<New>>(One<Old>{value}));
  return snapshot.view()->value;
}

int main() {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  CHECK(number<long>(-8) == -8 && number<signed char>(-128L) == -128);
  CHECK(number<unsigned>(7L) == 7 && number<long>(0xffffffffU) == 0xffffffff);
  CHECK(number<double>(0.1F) == double{0.1F} && number<float>(0.25) == 0.25F);
  CHECK(number<double>(1L << 53) == 0x1p53 && number<int>(-3.0) == -3);
  CHECK(number<long double>(0.1) == 0.1 && number<double>(0.5L) == 0.5);
  CHECK(std::isnan(number<float>(std::nan(""))) && number<float>(-infinity) < -1e38F);
  CHECK(number<bool>(1) && number<int>(true) == 1);
  CHECK(is_refused<short>(70000, "has the value 70000 as a `int`, which a `short` cannot"));
  CHECK(is_refused<unsigned long>(-1, "the value -1 ") && is_refused<bool>(2, "the value 2 "));
  CHECK(is_refused<float>(0.1, "the value 0.1 ") && is_refused<int>(1.5, "the value 1.5 "));
  CHECK(is_refused<double>((1L << 53) + 1, "9007199254740993") &&
        is_refused<long>(infinity, "inf"));
  CHECK(test::is_refused_as<std::vector<One<char>>>(std::vector<One<int>>{{1}, {300}},
                                                    {"[].value` has the value 300"}));

  using std::chrono::milliseconds, std::chrono::seconds;
  CHECK(as_root<milliseconds>(seconds(2)) == milliseconds(2000));
  CHECK(as_root<seconds>(milliseconds(3000)) == seconds(3));
  using Real = std::chrono::duration<double>;
  CHECK(as_root<Real>(milliseconds(1500)).count() == 1.5 && as_root<Real>(seconds(0)).count() == 0);
  CHECK(as_root<milliseconds>(Real(-2.5)).count() == -2500);
  CHECK(test::is_refused_as<Real>(milliseconds(100), {"the value 100 "}));
  CHECK(test::is_refused_as<seconds>(milliseconds(1500), {"the value 1500"}));
  CHECK(as_root<std::complex<double>>(std::complex<float>(1, -2)) == std::complex<double>(1, -2));
  test::migrates<std::atomic<long>>(5, [](const auto& own) { CHECK(own == 5); });

  CHECK(as_root<v2::Kind>(v1::Kind::camera) == v2::Kind::camera);
  CHECK(as_root<v2::Kind>(v1::Kind::laser) == v2::Kind::lidar);
  CHECK(as_root<v2::Kind>(v1::Kind::unknown) == v2::Kind::unknown);
  CHECK(as_root<v1::Kind>(v2::Kind::lidar) == v1::Kind::laser);
  CHECK(as_root<v2::Merged>(v1::Kind::laser) == as_root<v2::Merged>(v1::Kind::sonar));
  CHECK(as_root<v2::Sort>(v1::Kind::camera) == v2::Sort::lens);
  CHECK(is_refused<v2::Kind>(v1::Kind::sonar, "the value 2, which is `sonar`, which this program"));
  CHECK(is_refused<v2::Kind>(static_cast<v1::Kind>(7), "the value 7, which is no enumerator"));
  CHECK(is_refused<v1::Kind>(v2::Kind::radar, "`radar`"));
  CHECK(as_root<v2::Flags>(static_cast<v1::Flags>(v1::read | v1::write)) == (v2::read | v2::write));
  CHECK(is_refused<v2::Level>(v1::Level::high, "both `high` and `last`"));
  CHECK(as_root<v2::Grade>(v1::Level::high) == v2::Grade::high);
  CHECK(
      test::is_refused_as<int>(v1::Kind::camera, {"is `v1::Kind` in the snapshot and `int` here"}));

  v1::Kind unknown = v1::Kind::unknown;
  v1::Bits bits{unknown, -8, -16, v1::Kind::laser};
  test::migrates<v2::Bits>(bits, [](const v2::Bits& own) {
    CHECK(own.kind == v2::Kind::unknown && own.whole == v2::Kind::lidar);
    CHECK(own.small == -8 && own.wide == -16);
  });
  bits.wide = 16;
  CHECK(test::is_refused_as<v2::Bits>(bits, {"`v1::Bits.wide` has the value 16"}));
  test::migrates<v2::Axis>(v1::Axis{&v1::Point::x, nullptr}, [](const v2::Axis& own) {
    CHECK(own.along == &v2::Point::across && own.none == nullptr && own.added == nullptr);
  });

  CHECK(as_root<std::optional<long>>(3) == 3 &&
        !as_root<std::optional<long>>(std::optional<int>()));
  CHECK(test::is_refused_as<int>(std::optional<int>(3), {"`std::optional<int>` in the snapshot"}));
  using Old = std::variant<int, v1::Word>;
  using New = std::variant<std::monostate, v2::Word, double, int>;
  CHECK(std::get<int>(as_root<New>(Old(4))) == 4 && std::get<int>(as_root<Old>(New(4))) == 4);
  test::migrates<New>(Old(v1::Word{"a text that does not fit in place"}), [](const New& own) {
    CHECK(std::get<1>(own).text.size() == 33 && std::get<1>(own).length == -1);
  });
  CHECK(test::is_refused_as<Old>(New(0.5), {"holds a `double`"}));
  CHECK(std::get<0>(as_root<std::variant<long, v2::Word, char>>(Old(4))) == 4);

  std::vector<v1::Tagged> tagged(2);
  tagged[0].count = 6;
  tagged[1].tag = v1::text;
  tagged[1].name = "six";
  const auto retagged = test::ok(test::as<std::vector<v2::Tagged>>(tagged));
  const auto all = retagged.view();
  CHECK(all->at(0).tag == v2::number && all->at(0).amount == 6);
  CHECK(all->at(1).tag == v2::text && std::string(all->at(1).name) == "six");
  const v1::Recounted counted{{2, 2, {1, 2, 3, 4, 5, 6}}};
  test::migrates<v2::Counted>(v1::Counted(counted),
                              [](const auto& own) { CHECK(own.cells[3] == 4 && !own.cells[4]); });
  CHECK(test::is_refused_as<v2::Recounted>(counted, {"has 4 elements", "would have 2"}));
}
