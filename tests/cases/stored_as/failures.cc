// A store or a rebuild that fails is an error that names its field, and leaks nothing. So is a
// change that a snapshot would lose.
// warns: `Panel.gauges[]` has been changed in a view
// valgrind
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "check.hpp"

using hpvm::ErrorCode;

struct Gauge {
  std::shared_ptr<int> level;
};

int rebuilds_left = -1;

template <>
struct hpvm::stored_as<Gauge> {
  using type = std::shared_ptr<int>;
  static type store(const Gauge& gauge) {
    return gauge.level ? gauge.level : throw std::invalid_argument("it has no level");
  }
  static Gauge rebuild(const type& level) {
    return rebuilds_left-- != 0 ? Gauge{level} : throw std::runtime_error("out of gauges");
  }
};

struct Handle {
  int descriptor;
};

template <>
struct hpvm::stored_as<Handle> {
  using type = bool;
  static std::optional<type> store(const Handle& handle) {
    return handle.descriptor < 0 ? std::nullopt : std::optional(handle.descriptor > 0);
  }
  static std::optional<Handle> rebuild(const type& is_open) {
    return is_open ? std::optional(Handle{1}) : std::nullopt;
  }
};

struct Panel {
  std::vector<Gauge> gauges;
  Handle handle{1};
  int turns = 0;
};

int main() {
  Panel panel;
  for (int i = 0; i < 5; ++i) {
    panel.gauges.push_back({std::make_shared<int>(i)});
  }
  const auto snapshot = hpvm_do_snapshot(&panel);
  const std::size_t size = snapshot.buf->total_size();
  const char* const no_gauges = "of type `Gauge`, cannot be rebuilt: out of gauges";
  for (int built = 0; built < 5; ++built) {
    rebuilds_left = built;
    CHECK(test::fails(hpvm::restore(snapshot), ErrorCode::hook, no_gauges));
    rebuilds_left = built;
    CHECK(test::fails(hpvm::open<Panel>(snapshot.buf, size), ErrorCode::hook, "`Panel.gauges[]"));
  }
  const int file = memfd_create("sent", 0);
  test::ok(hpvm::send(file, snapshot));
  lseek(file, 0, SEEK_SET);
  rebuilds_left = 3;
  CHECK(test::fails(hpvm::receive<Panel>(file), ErrorCode::hook, no_gauges));
  CHECK(test::fails(hpvm::write_back(snapshot, &panel), ErrorCode::unsupported, "`Panel."));

  {
    const auto view = test::ok(hpvm::open<Panel>(snapshot.buf, size));
    // What lies in the snapshot itself may change.
    view->turns = 4;
    *view->gauges[1].level = 9;
    const std::unique_ptr<Panel> copy(test::ok(hpvm::restore(view)));
    CHECK(copy->turns == 4 && *copy->gauges[1].level == 9 && *copy->gauges[2].level == 2);

    view->gauges[2] = view->gauges[3];
    CHECK(test::fails(hpvm::restore(view), ErrorCode::shape_changed, "`Panel.gauges[]`"));
    CHECK(test::fails(hpvm::send(file, view), ErrorCode::shape_changed, "`Panel.gauges[]`"));
    const auto changed = hpvm_do_snapshot(view.get());
    CHECK(*changed.view()->gauges[2].level == 3);
  }
  close(file);

  panel.handle = {0};
  CHECK(test::fails(hpvm::restore(hpvm_do_snapshot(&panel)), ErrorCode::hook,
                    "`Panel.handle`, of type `Handle`, cannot be rebuilt: it has given no object"));
  panel.handle = {-1};
  CHECK(test::fails(hpvm::try_snapshot(&panel), ErrorCode::hook,
                    "`Panel.handle`, of type `Handle`, cannot be stored: it has given no value"));
  panel.handle = {1};
  panel.gauges.emplace_back();
  CHECK(test::fails(hpvm::try_snapshot(&panel), ErrorCode::hook, "stored: it has no level"));
}
