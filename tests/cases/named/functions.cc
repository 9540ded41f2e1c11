// A pointer to a function arrives as the reader's function of the same name and type.
// with: functions.part.cc
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "check.hpp"
#include "functions.hpp"

static double twice(double x) { return 2 * x; }
static float twice(float x) { return 3 * x; }

namespace {
double negated(double x) noexcept { return -x; }
}  // namespace

template <int Factor>
double scaled(double x) {
  return Factor * x;
}

struct Maths {
  static double halved(double x) { return x / 2; }
};

void release(int* number) { delete number; }
bool descending(int left, int right) { return left > right; }

struct Network {
  std::vector<Layer> layers;
  float (*narrow)(float) = twice;
  std::function<double(double)> wrapped = negated, empty;
  std::unique_ptr<int, void (*)(int*)> owned HPVM_COUNT(1) HPVM_OWNS(delete){new int(5), release};
  std::map<int, int, bool (*)(int, int)> ranks{{{1, 10}, {2, 20}, {3, 30}}, descending};
  std::map<double (*)(double), int> by_function;
};

std::vector<double (*)(double)> functions() {
  return {twice, negated, scaled<3>, scaled<4>, Maths::halved, std::sqrt, nullptr, other_twice()};
}

Network make() {
  Network network;
  for (const auto function : functions()) {
    network.by_function[function] = static_cast<int>(network.layers.size());
    network.layers.push_back({function, 1});
  }
  return network;
}

void verify(const Network& network) {
  for (std::size_t i = 0; i < functions().size(); ++i) {
    CHECK(network.layers[i].activation == functions()[i]);
    CHECK(network.by_function.at(functions()[i]) == static_cast<int>(i));
  }
  CHECK(network.layers[0].activation(4) == 8 && network.layers[7].activation(4) == 44);
  CHECK(network.narrow(1) == 3 && network.wrapped(2) == -2 && !network.empty);
  CHECK(*network.owned == 5 && network.owned.get_deleter() == release);
  CHECK(network.ranks.begin()->first == 3 && network.ranks.at(1) == 10);
}

int main() {
  test::in_new_process<Network>(
      [] {
        const Network network = make();
        return test::ok(hpvm::try_snapshot(&network, {hpvm::Untracked::error}));
      },
      verify);
  test::here([] {
    std::vector<Layer> layers = {{twice, 1}, {negated, 2}};
    const auto snapshot = hpvm_do_snapshot(&layers);
    (*snapshot.view())[1].weight = 5;
    test::ok(hpvm::write_back(snapshot, &layers));
    CHECK(layers[1].weight == 5);

    // What a view does to them outlasts it.
    {
      const auto view = snapshot.view();
      std::swap((*view)[0], (*view)[1]);
      const std::unique_ptr<std::vector<Layer>> copy(test::ok(hpvm::restore(view)));
      CHECK((*copy)[0].activation == negated);
    }
    CHECK(
        test::fails(hpvm::write_back(snapshot, &layers), hpvm::ErrorCode::shape_changed, "shape"));
    const std::size_t size = snapshot.buf->total_size();
    CHECK((*test::ok(hpvm::open<std::vector<Layer>>(snapshot.buf, size)))[1].activation(1) == 2);
    (*snapshot.view())[0].activation = scaled<3>;
    CHECK((*snapshot.view())[0].activation(1) == 3);
    CHECK(test::fails(hpvm::open<std::vector<Layer>>(snapshot.buf, size), hpvm::ErrorCode::damaged,
                      "has no name for"));

    const auto nulled = test::ok(hpvm::try_snapshot(&layers, {hpvm::Untracked::null}));
    CHECK((*nulled.view())[0].activation == nullptr);
    test::ok(hpvm::write_back(nulled, &layers));

    layers[0].activation = [](double x) { return x; };
    CHECK(test::fails(hpvm::try_snapshot(&layers, {hpvm::Untracked::error}),
                      hpvm::ErrorCode::untracked_pointer, "[].activation` points to a function"));
    Network network = make();
    network.empty = [&](double x) { return x + layers[0].weight; };
    CHECK(test::fails(hpvm::try_snapshot(&network), hpvm::ErrorCode::hook, "`Network.empty`"));
  });
}
