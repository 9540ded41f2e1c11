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
                 "the workloads are dense, records and tree");
  bench::print_heading();
  if (only.empty() || only == "dense") {
    bench::compare("dense", bench::Dense::make(), 40);
  }
  if (only.empty() || only == "records") {
    bench::compare("records", bench::Records::make(), 40);
  }
  if (only.empty() || only == "tree") {
    bench::compare("tree", bench::Tree::make(), 15);
  }
}
