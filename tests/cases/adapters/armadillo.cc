// Armadillo's dense matrices are used in place, with no include.
// library: armadillo
// library: newest-armadillo
#include <armadillo>

#include "round_trip.hpp"

struct Filter {
  arma::mat small, large, empty;
  arma::fvec column;
  arma::cx_rowvec row;
  arma::mat::fixed<3, 3> rotation;
  arma::mat::fixed<6, 6> covariance;
  arma::vec3 position = {1, 2, 3};
  arma::rowvec::fixed<20> weights{arma::fill::ones};
  // It is over the second column of `large`.
  arma::vec part{large.colptr(1), 10, false, true};
  const double* corner = &small.at(1, 1);

  Filter() : small(2, 2, arma::fill::eye), large(10, 10, arma::fill::eye) {
    column = arma::regspace<arma::fvec>(1, 40);
    row.ones(3);
    rotation.eye();
    covariance.fill(2);
  }
};

void verify(const Filter& own) {
  CHECK(arma::trace(own.small) == 2 && arma::accu(own.large) == 10 && own.empty.is_empty());
  CHECK(own.column.n_elem == 40 && own.column(39) == 40 && own.row(2) == 1.0);
  CHECK(arma::trace(own.rotation) == 3 && arma::accu(own.covariance) == 72);
  CHECK(own.position(2) == 3 && arma::accu(own.weights) == 20);
  CHECK(own.part.memptr() == own.large.colptr(1) && own.corner == &own.small.at(1, 1));
}

void change(Filter& own) {
  own.small.resize(30, 30);
  own.empty = std::move(own.large);
  own.column.set_size(2);
  own.row.resize(100);
  own.covariance *= 2;
  CHECK(arma::accu(own.small) == 2 && own.empty(9, 9) == 1 && own.covariance(5, 5) == 4);
}

int main() {
  test::round_trip<Filter>([] { return new Filter(); }, verify, change);
  test::here([] {
    Filter own;
    CHECK(test::is_refused(own, "Filter.small", test::adding(own, own.small.n_rows, 0, 1L)));
    CHECK(test::is_refused(own, "Filter.large", test::adding(own, own.large.n_alloc, 0, 1L)));
    const auto snapshot = test::strict_snapshot(own);
    snapshot.view()->large(3, 4) = 5;
    snapshot.view()->small(0, 1) = 6;
    test::ok(hpvm::write_back(snapshot, &own));
    CHECK(own.large(3, 4) == 5 && own.small(0, 1) == 6);
  });
}
