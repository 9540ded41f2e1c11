// steps BUNDLE DEVICE: a loop whose graph stays on the device, and that moves only parts of it.
#include "check.hpp"

#include <array>
#include <memory>
#include <string>
#include <vector>

using hpvm::ErrorCode;

struct Wind {
  int force;
  int gusts[3];
};

struct Cell {
  int heat;
  int steps;
};

struct Probe {
  Cell* cell;
  std::array<short, 4> readings;
};

struct Weather {
  Wind wind = {1, {}};
};

struct World : Weather {
  std::string name = "short";
  std::vector<Cell> cells;
  std::vector<int> nothing;
  std::unique_ptr<Probe> probe, absent;
};

HPVM_KERNEL void step(HpvmBuf* buf, const int* sources, int* totals) {
  World& world = *use_on_device<World>(buf);
  const std::size_t i = hpvm::global_id();
  world.cells[i].heat += world.wind.force + world.wind.gusts[1] + sources[i];
  world.cells[i].steps += 1;
  totals[i] += world.cells[i].heat;
  done_use_on_device(buf);
}

namespace {

constexpr std::size_t count = 1000;

void refusals(const hpvm::DeviceProgram& program, const hpvm::DeviceSnapshot<World>& world,
              const hpvm::DeviceArray<int>& array) {
  const auto invalid = ErrorCode::invalid_argument;
  const auto cells = test::ok(world.field(&World::cells).elements());
  Cell two[2] = {};
  int number = 0;
  CHECK(test::fails(cells.write(two, 2, count - 1), invalid, "lies outside"));
  CHECK(test::fails(cells[count].field(&Cell::steps).read(), invalid, "lies outside"));
  CHECK(test::fails(array.read(&number, 1, count), invalid, "lies outside"));
  CHECK(test::fails(test::ok(world.field(&World::absent).follow()).field(&Probe::readings).read(),
                    invalid, "no pointer on the way is null"));
  CHECK(test::fails(test::ok(world.field(&World::probe).follow()).write({}), invalid,
                    "has a pointer in it"));
  CHECK(test::fails(program.start("step", 1, world, array, hpvm::host_array(&number, 1)), invalid,
                    "argument 3: a launch that does not wait"));
  CHECK(test::fails(hpvm::DeviceArray<int>().write(&number, 0), invalid, "is empty"));
}

// OpenCL lets a driver move a buffer. This leaves it as if that had happened.
void after_a_move(const hpvm::Device& device, const hpvm::DeviceProgram& program,
                  const hpvm::DeviceSnapshot<World>& world, const hpvm::DeviceArray<int>& array) {
  const auto mover = test::ok(device.load_source(R"(#include <hpvm_dclib.h>
    __kernel void move(__global unsigned long* buf) {
      for (unsigned long step = 0; step < hpvm_dc_steps(buf); ++step) hpvm_dc_take_step(buf, step, 1UL << 40);
      buf[HPVM_DC_AT_BASE] += 1UL << 40;
    })"));
  const auto steps = test::ok(world.field(&World::cells).elements())[0].field(&Cell::steps);
  const int before = test::ok(steps.read());
  test::ok(mover.launch("move", 1, world));
  test::ok(program.start("step", 1, world, array, array));
  CHECK(test::fails(device.wait(), ErrorCode::device, "the driver has moved a snapshot"));
  test::ok(program.launch("step", 1, world, array, array));
  CHECK(test::ok(steps.read()) == before + 1);
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const hpvm::Device device = test::ok(hpvm::Device::open_for(argv[1], argv[2]));
  const hpvm::DeviceProgram program = test::ok(device.load_file(argv[1]));
  World original;
  original.cells.resize(count);
  original.probe = std::make_unique<Probe>(Probe{&original.cells[7], {1, 2, 3, 4}});
  const auto world = test::ok(device.upload(hpvm_do_snapshot(&original)));
  const std::vector<int> ones(count, 1);
  const auto sources = test::ok(device.array(ones.data(), count));
  const auto totals = test::ok(device.array<int>(count));

  // More than are kept before the library waits by itself.
  for (int round = 0; round < 1100; ++round) {
    test::ok(program.start("step", 10, world, sources, totals));
  }
  test::ok(world.field(&World::wind).write({10, {0, 0, 0}}));
  test::ok(test::ok(world.field(&World::wind).field(&Wind::gusts).elements())[1].write(100));
  const int more = 1000;
  test::ok(sources.write(&more, 1, 7));
  const auto cells = test::ok(world.field(&World::cells).elements());
  const Cell fresh[] = {{-5, 0}, {-6, 0}};
  test::ok(cells.write(fresh, 2, count - 2));
  test::ok(program.start("step", count, world, sources, totals));

  const auto probe = test::ok(world.field(&World::probe).follow());
  const Cell seen = test::ok(test::ok(probe.field(&Probe::cell).follow()).read());
  CHECK(seen.heat == 2200 + 1110 && seen.steps == 1101 && cells.size() == count);
  CHECK(test::ok(test::ok(probe.field(&Probe::readings).elements())[3].read()) == 4);
  CHECK(test::ok(test::ok(world.field(&World::name).elements())[4].read()) == 't');
  CHECK(test::ok(world.field(&World::nothing).elements()).size() == 0);
  int last = 0;
  test::ok(totals.read(&last, 1, count - 1));
  CHECK(last == 105 && totals.size() == count);
  refusals(program, world, totals);

  // What a launch uses may be dropped before it has run.
  test::ok(program.start("step", count, world, test::ok(device.array<int>(count)), totals));
  test::ok(device.wait());
  test::ok(hpvm::write_back(test::ok(hpvm::download(world)), &original));
  CHECK(original.cells.back().heat == 215 && original.wind.gusts[1] == 100);
  if (device.info().api == std::string("opencl")) {
    after_a_move(device, program, world, totals);
  }

  const auto other = test::ok(device.upload(hpvm_do_snapshot(&ones)));
  test::ok(program.start("step", 1, other, sources, totals));
  CHECK(test::fails(device.wait(), ErrorCode::wrong_type,
                    "started as 1 of 1: a kernel has refused the snapshot"));
  CHECK(test::ok(test::ok(other.root().elements())[0].read()) == 1 && hpvm::download(other));
}
