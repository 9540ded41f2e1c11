// Fields are matched by name, wherever they are declared, and by what their history says.
#include <array>
#include <string>
#include <vector>

#include "migrate.hpp"

namespace v1 {
struct Named {
  std::string name;
  int shadowed;
};
struct Moved : Named {
  int shadowed;
  double weight;
  char flag;
  struct {
    short low, high;
  } range;
  std::vector<int> gone;
};
struct Swapped {
  int before;
  int kept;
};
struct Stated : Swapped {};
struct Renamed {
  int count;
  unsigned mode : 3;
  std::string a, b;
};
struct Third {
  int first;
};
struct Split : Third {};
struct Reused : Third {};
struct Body {
  int health;
  Third stats;
};
struct Pose {
  double degrees;
};
template <class T>
struct Box {
  T value;
};
struct Outer {
  struct Inner {
    int x;
  };
  Box<Inner> box;
  std::vector<Inner> all;
};
struct Foreign {
  int old_name;
  int lost;
};
struct Both {
  int label, name;
};
template <int Bits>
struct Fixed {
  int raw;
};
struct Scaled {
  Fixed<8> gain;
};
struct Plain {
  union {
    int whole;
    float part;
  };
  char tail;
};
struct Narrowed : Plain {};
#pragma pack(push, 1)
struct Packed {
  char tag;
  const int* to;
  int value;
};
#pragma pack(pop)
}  // namespace v1

namespace v2 {
struct Weighed {
  double weight;
};
struct Named : Weighed {
  int shadowed;
};
struct Moved : Named {
  struct {
    short high, low;
  } range;
  char flag;
  std::string name;
  int shadowed;
};
struct Swapped {
  int kept;
  int after;
};
struct HPVM_DROPPED(before) Stated {
  int kept;
  int after;
};
struct Renamed {
  std::string a HPVM_WAS(b), b HPVM_WAS(a);
  int count = 9;
  long total HPVM_WAS(count);
  unsigned kind : 5 HPVM_WAS(mode);
};
struct Third {
  int third HPVM_WAS(second, first);
};
struct Split {
  int left HPVM_WAS(first), right HPVM_WAS("first");
};
struct HPVM_DROPPED(first) Reused {
  int first = -1;
};
struct HPVM_WAS(Third) Stats {
  int first, health;
};
struct Body {
  Stats stats;
};
struct HPVM_WAS(Pose) PoseInDegrees {
  double degrees;
};
struct Unrelated {
  double degrees;
};
template <class T>
struct HPVM_WAS(Box) Holder {
  T held HPVM_WAS(value);
};
struct HPVM_WAS(Outer) Shell {
  struct HPVM_WAS(Inner) Core {
    int y, x;
  };
  std::vector<Core> all;
  Holder<Core> box;
};
struct Alien {
  int new_name;
  int gained;
};
struct Both {
  int label HPVM_WAS(name);
};
template <int Bits>
struct Fixed {
  int raw;
};
struct Scaled {
  Fixed<16> gain;
};
struct Plain {
  char tail;
  union {
    int whole;
    float part;
    double wide;
  };
};
struct Narrowed {
  union {
    int whole;
    short part;
  };
  char tail;
};
#pragma pack(push, 2)
struct Packed {
  long value;
  char tag;
  const long* to;
};
#pragma pack(pop)
}  // namespace v2

HPVM_HISTORY(v2::Alien, HPVM_WAS(Foreign) HPVM_DROPPED(lost));
HPVM_ANNOTATE(v2::Alien, new_name, HPVM_WAS(old_name));

int main() {
  v1::Moved moved{{"a name too long to be short", 1}, 2, 0.5, 'x', {3, 4}, {5, 6}};
  test::migrates<v2::Moved>(moved, [](const v2::Moved& own) {
    CHECK(own.name == "a name too long to be short" && own.weight == 0.5 && own.flag == 'x');
    CHECK(own.Named::shadowed == 1 && own.shadowed == 2);
    CHECK(own.range.low == 3 && own.range.high == 4);
  });
  CHECK(test::listed(test::ok(test::as<v2::Moved>(moved))) ==
        "dropped v2::Moved.gone\nconverted v2::Moved::(unnamed)\n");

  const v1::Stated stated{{1, 2}};
  CHECK(test::is_refused_as<v2::Swapped>(
      v1::Swapped{1, 2}, {"`v2::Swapped` has lost `before` and gained `after`", "HPVM_WAS(before)",
                          "HPVM_DROPPED(before)"}));
  test::migrates<v2::Stated>(stated, [](const auto& own) { CHECK(own.kept == 2 && !own.after); });
  // The statement is in the snapshot, so the old program can follow it too.
  test::migrates<v1::Stated>(v2::Stated{2, 3},
                             [](const auto& own) { CHECK(own.kept == 2 && !own.before); });

  const v1::Renamed renamed{4, 5, "first", "second"};
  test::migrates<v2::Renamed>(renamed, [](const v2::Renamed& own) {
    CHECK(own.total == 4 && own.count == 9 && own.kind == 5);
    CHECK(own.a == "second" && own.b == "first");
    test::migrates<v1::Renamed>(own, [](const v1::Renamed& old) {
      CHECK(old.count == 4 && old.mode == 5 && old.a == "first" && old.b == "second");
    });
  });
  CHECK(test::listed(test::ok(test::as<v2::Renamed>(renamed))) ==
        "renamed v2::Renamed.a\nrenamed v2::Renamed.b\ndefaulted v2::Renamed.count\n"
        "converted v2::Renamed.kind\nrenamed v2::Renamed.kind\n"
        "converted v2::Renamed.total\nrenamed v2::Renamed.total\n");
  test::migrates<v2::Third>(v1::Third{7}, [](const auto& own) { CHECK(own.third == 7); });
  CHECK(test::is_refused_as<v2::Split>(v1::Split{{1}}, {"both `left` and `right` were `first`"}));
  test::migrates<v2::Reused>(v1::Reused{{1}}, [](const auto& own) { CHECK(own.first == -1); });
  CHECK(test::is_refused_as<v2::Body>(v1::Body{1, {2}}, {"`stats.health`", "DROPPED(health)"}));
  CHECK(test::is_refused_as<v2::Both>(v1::Both{1, 2}, {"has both", "HPVM_DROPPED(label)"}));

  test::migrates<v2::PoseInDegrees>(v1::Pose{90},
                                    [](const auto& own) { CHECK(own.degrees == 90); });
  CHECK(test::is_refused_as<v2::Unrelated>(v1::Pose{90}, {"is `v1::Pose` in the", "HPVM_WAS"}));
  CHECK(test::fails(test::as<v2::PoseInDegrees>(v1::Pose{90}, {}), hpvm::ErrorCode::wrong_type,
                    "set `migrate` in the options"));
  test::migrates<v2::Shell>(v1::Outer{{{1}}, {{2}, {3}}}, [](const v2::Shell& own) {
    CHECK(own.box.held.x == 1 && own.all.size() == 2 && own.all[1].x == 3 && own.all[1].y == 0);
  });
  test::migrates<v2::Alien>(v1::Foreign{1, 2},
                            [](const auto& own) { CHECK(own.new_name == 1 && own.gained == 0); });
  CHECK(test::is_refused_as<v2::Scaled>(v1::Scaled{{1}}, {"`v2::Scaled.gain` is `v1::Fixed<8>`"}));

  v1::Narrowed plain{};
  plain.part = 1.5F;
  plain.tail = 't';
  test::migrates<v2::Plain>(v1::Plain(plain),
                            [](const auto& own) { CHECK(own.part == 1.5F && own.tail == 't'); });
  CHECK(test::is_refused_as<v2::Narrowed>(plain, {"which of a union's members is active"}));

  v1::Packed packed{'p', nullptr, 8};
  const char* const value = reinterpret_cast<char*>(&packed) + offsetof(v1::Packed, value);
  packed.to = static_cast<const int*>(static_cast<const void*>(value));
  test::migrates<v2::Packed>(packed, [](const v2::Packed& own) {
    CHECK(own.tag == 'p' && own.value == 8 && static_cast<const void*>(own.to) == &own);
  });

  // A type that has not changed is not migrated, and `open` cannot replace its bytes.
  CHECK(hpvm::changes(test::ok(test::as<v1::Moved>(moved))).empty());
  const auto old = hpvm_do_snapshot(&moved);
  CHECK(test::fails(hpvm::open<v2::Moved>(old.buf, old.buf->total_size(), test::migrating()),
                    hpvm::ErrorCode::wrong_type, "load_bytes"));
  auto reused = test::ok(test::as<v2::Third>(v1::Third{7}));
  v2::Third third{1};
  test::ok(hpvm::snapshot_into(reused, &third));
  CHECK(hpvm::changes(reused).empty());
}
