// Armadillo's dense matrices are used in place. hetero-dc applies this without an include.
#ifndef HPVM_DCLIB_ADAPTERS_ARMADILLO_HPP
#define HPVM_DCLIB_ADAPTERS_ARMADILLO_HPP

#include "../annotations.h"

// clang-format off

// `Col`, `Row` and the fixed sizes are derived from it.
HPVM_MODEL(arma::Mat<T> {
  is_local = mem == addressof(mem_local);
  HPVM_REQUIRE((n_rows | n_cols | n_elem) >= 0 && n_rows * n_cols == n_elem);
  HPVM_REQUIRE(vec_state <= 2 && mem_state <= 3 && (mem || !n_elem));
  HPVM_REQUIRE(!n_alloc || (!is_local && n_alloc >= n_elem));
  mem HPVM_WHEN(is_local) HPVM_INSIDE(mem_local);
  mem_local HPVM_WHEN(is_local) HPVM_COUNT(n_elem);
  mem HPVM_WHEN(n_alloc) HPVM_COUNT(n_elem)
      HPVM_STORAGE(arma::memory::release<void>, arma::memory::acquire<char>);
  mem HPVM_WHEN(!is_local && !n_alloc) HPVM_COUNT(n_elem) HPVM_BORROWS;
  n_alloc HPVM_BECOMES(n_alloc ? n_elem : 0);
});

// A small fixed size never initializes its one extra element.
HPVM_MODEL(arma::Mat::fixed { mem_local_extra HPVM_WHEN(sizeof(mem_local_extra) > sizeof(mem_local)); });
HPVM_MODEL(arma::Col::fixed { mem_local_extra HPVM_WHEN(sizeof(mem_local_extra) > sizeof(mem_local)); });
HPVM_MODEL(arma::Row::fixed { mem_local_extra HPVM_WHEN(sizeof(mem_local_extra) > sizeof(mem_local)); });

// clang-format on

#endif
