// Reads last year's types as this year's: with migration, and with cereal's class versions.
#include <cereal/archives/binary.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/vector.hpp>
#include <hpvm_dclib.hpp>
#include <istream>
#include <numeric>
#include <random>

#include "peers/memory.hpp"
#include "table.hpp"

// Each type gains a field, has a number widened, and has its fields in another order.
namespace v1 {
struct Record {
  std::uint32_t id = 0;
  std::string name;
  std::vector<float> values;
};
struct Records {
  std::vector<Record> all;
};
struct Tree {
  std::uint32_t id = 0;
  std::unique_ptr<Tree> left, right;
};
struct Vertex {
  std::uint32_t id = 0;
  std::vector<std::weak_ptr<Vertex>> edges;
};
struct Graph {
  std::vector<std::shared_ptr<Vertex>> all;
};
struct Table {
  std::unordered_map<std::uint64_t, Record> all;
};
}  // namespace v1

namespace v2 {
struct Record {
  std::string name;
  std::uint64_t id = 0;
  float weight = 1;
  std::vector<float> values;
};
struct Records {
  std::vector<Record> all;
};
struct Tree {
  std::unique_ptr<Tree> left, right;
  std::uint64_t id = 0;
  float weight = 1;
};
struct Vertex {
  std::vector<std::weak_ptr<Vertex>> edges;
  std::uint64_t id = 0;
  float weight = 1;
};
struct Graph {
  std::vector<std::shared_ptr<Vertex>> all;
};
struct Table {
  std::unordered_map<std::uint64_t, Record> all;
};
}  // namespace v2
HPVM_HISTORY(v2, HPVM_WAS(v1));

namespace v1 {
using Out = cereal::BinaryOutputArchive;
void serialize(Out& archive, Record& own, std::uint32_t /*version*/) {
  archive(own.id, own.name, own.values);
}
void serialize(Out& archive, Tree& own, std::uint32_t /*version*/) {
  archive(own.id, own.left, own.right);
}
void serialize(Out& archive, Vertex& own, std::uint32_t /*version*/) { archive(own.id, own.edges); }
void serialize(Out& archive, Records& own) { archive(own.all); }
void serialize(Out& archive, Graph& own) { archive(own.all); }
void serialize(Out& archive, Table& own) { archive(own.all.size(), own.all); }
}  // namespace v1

// What cereal's user writes.
namespace v2 {
using In = cereal::BinaryInputArchive;
template <class T>
void load_numbers(In& archive, T& own, std::uint32_t version) {
  if (version == 0) {
    std::uint32_t id = 0;
    archive(id);
    own.id = id;
  } else {
    archive(own.id, own.weight);
  }
}
void serialize(In& archive, Record& own, std::uint32_t version) {
  load_numbers(archive, own, version);
  archive(own.name, own.values);
}
void serialize(In& archive, Tree& own, std::uint32_t version) {
  load_numbers(archive, own, version);
  archive(own.left, own.right);
}
void serialize(In& archive, Vertex& own, std::uint32_t version) {
  load_numbers(archive, own, version);
  archive(own.edges);
}
void serialize(In& archive, Records& own) { archive(own.all); }
void serialize(In& archive, Graph& own) { archive(own.all); }
void serialize(In& archive, Table& own) {
  std::size_t size = 0;
  archive(size);
  own.all.reserve(size);
  archive(own.all);
}
}  // namespace v2

namespace {

using namespace bench;

constexpr int rounds = 5;

v1::Record make_record(std::uint32_t id, std::minstd_rand& random) {
  return {id, std::string(8 + (random() % 33), 'n'), std::vector<float>(random() % 17, 0.5F)};
}

void fill(v1::Records& own, std::uint32_t count, std::minstd_rand& random) {
  for (std::uint32_t id = 0; id < count; ++id) {
    own.all.push_back(make_record(id, random));
  }
}

void fill(v1::Table& own, std::uint32_t count, std::minstd_rand& random) {
  for (std::uint32_t id = 0; id < count; ++id) {
    own.all[key_number(id)] = make_record(id, random);
  }
}

void fill(v1::Tree& own, std::uint32_t count, std::minstd_rand& /*random*/) {
  std::vector<v1::Tree*> nodes{&own};
  for (std::uint32_t id = 1; id < count; ++id) {
    auto& child = id % 2 == 1 ? nodes[(id - 1) / 2]->left : nodes[(id - 1) / 2]->right;
    child = std::make_unique<v1::Tree>();
    child->id = id;
    nodes.push_back(child.get());
  }
}

// Edges lead back, so that cereal has met their targets and need not recurse.
void fill(v1::Graph& own, std::uint32_t count, std::minstd_rand& random) {
  for (std::uint32_t id = 0; id < count; ++id) {
    const auto vertex = own.all.emplace_back(std::make_shared<v1::Vertex>());
    vertex->id = id;
    for (int edge = 0; edge < 5; ++edge) {
      vertex->edges.push_back(own.all[random() % own.all.size()]);
    }
  }
}

template <class Record>
auto sum_of(const Record& own) -> decltype(own.name.size()) {
  return own.id + own.name.size() + own.values.size();
}
template <class Record>
std::size_t sum_of(const std::pair<const std::uint64_t, Record>& entry) {
  return entry.first ^ sum_of(entry.second);
}
template <class Vertex>
std::size_t sum_of(const std::shared_ptr<Vertex>& own) {
  return std::accumulate(own->edges.begin(), own->edges.end(), std::size_t{own->id},
                         [](std::size_t sum, const auto& edge) { return sum + edge.lock()->id; });
}
template <class Tree>
auto sum_of(const Tree& own) -> decltype(own.left, std::size_t()) {
  return own.id + (own.left ? 3 * sum_of(*own.left) : 0) + (own.right ? sum_of(*own.right) : 0);
}
template <class Root>
auto sum_of(const Root& own) -> decltype(own.all.size()) {
  return std::accumulate(own.all.begin(), own.all.end(), std::size_t{0},
                         [](std::size_t sum, const auto& part) { return sum + sum_of(part); });
}

struct Times {
  Best restore, load, migrate, cereal;
};

// Each call is timed in a process of its own, as at a program's start, and checked after that.
template <class Make, class Check>
void time_first_call(Best& best, Make make, Check check) {
  best.add(in_child([&] {
    decltype(make()) made;
    const double time = milliseconds_of([&] { made = make(); });
    check(made);
    return time;
  }));
}

template <class Old, class New>
Times measure(const char* name, std::uint32_t count, bool with_peers) {
  std::minstd_rand random(1);
  Old original;
  fill(original, count, random);
  hpvm::ReadOptions options;
  options.migrate = true;
  const auto load = [&](const auto& snapshot) {
    return *hpvm::load_bytes<New>(snapshot.buf, snapshot.buf->total_size(), options);
  };
  const auto stored = hpvm_do_snapshot(&original);
  const auto current = load(stored);
  const auto check = [&, sum = sum_of(original)](const New* copy) {
    require(sum_of(*copy) == sum, name, "a copy differs");
  };
  const auto check_view = [&](const hpvm::Snapshot<New>& copy) { check(copy.view().get()); };
  Memory memory;
  std::iostream stream(&memory);
  if (with_peers) {
    v1::Out{stream}(original);
    memory.turn();
  }
  const auto unarchive = [&] {
    auto copy = std::make_unique<New>();
    v2::In{stream}(*copy);
    return copy.release();
  };
  Times times;
  for (int round = 0; round < rounds; ++round) {
    time_first_call(times.migrate, [&] { return load(stored); }, check_view);
    if (with_peers) {
      time_first_call(times.load, [&] { return load(current); }, check_view);
      time_first_call(times.restore, [&] { return *hpvm::restore(current); }, check);
      time_first_call(times.cereal, unarchive, check);
    }
  }
  return times;
}

template <class Old, class New>
void print_workload(const char* name, std::uint32_t count) {
  const Times times = in_child([&] { return measure<Old, New>(name, count, true); });
  const Times large = in_child([&] { return measure<Old, New>(name, 10 * count, false); });
  const double migrate = times.migrate.milliseconds();
  print_row({name, figure(migrate), figure(times.load.milliseconds()),
             figure(times.restore.milliseconds()), figure(times.cereal.milliseconds()),
             figure(migrate / times.restore.milliseconds()),
             figure(migrate / times.cereal.milliseconds()),
             figure(large.migrate.milliseconds() / migrate)});
}

}  // namespace

int main() {
  level_huge_pages();
  print_head("Reading changed types, in milliseconds",
             {"workload", "migrated", "loaded unchanged", "`restore`", "cereal",
              "ratio to `restore`", "ratio to cereal", "growth at ten times the size"});
  print_workload<v1::Records, v2::Records>("records", 200000);
  print_workload<v1::Tree, v2::Tree>("tree", 1000000);
  print_workload<v1::Graph, v2::Graph>("shared", 200000);
  print_workload<v1::Table, v2::Table>("map", 200000);
}
