// Times snapshots beside cereal's binary archive and memcpy. An argument picks one workload.
#include <malloc.h>

#include <string_view>

#include "measure.hpp"
#include "workloads.hpp"

int main(int argc, char** argv) {
  // malloc keeps what is freed, so cereal loads into memory that is already mapped.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);

  const std::string_view only = argc > 1 ? argv[1] : "";
  bench::require(only.empty() || only == "dense" || only == "records" || only == "tree", "bench",
                 "the workloads are dense, records, tree and upload");
  const auto each_workload = [&](auto compare) {
    if (only.empty() || only == "dense") {
      compare("dense", bench::Dense::make(), 40);
    }
    if (only.empty() || only == "records") {
      compare("records", bench::Records::make(), 40);
    }
    if (only.empty() || only == "tree") {
      compare("tree", bench::Tree::make(), 15);
    }
  };
  bench::print_heading();
  each_workload([](const auto&... arguments) { bench::compare(arguments...); });
  bench::print_reading_heading();
  each_workload([](const auto&... arguments) { bench::compare_reading(arguments...); });
}
