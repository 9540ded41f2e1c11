// The private fields of the estimator's state, which a serializer needs and a snapshot does not.
// `object.*field(Tag())` is one of them.
#ifndef BENCH_ESTIMATOR_FIELDS_HPP
#define BENCH_ESTIMATOR_FIELDS_HPP

#include "../examples/estimator/estimator.hpp"

namespace bench {
namespace {

// An explicit instantiation may name what is private.
template <class Tag, auto member>
struct Expose {
  [[maybe_unused]] friend constexpr auto field(Tag /*tag*/) { return member; }
};

#define BENCH_EXPOSE(Tag, member)                   \
  struct Tag {};                                    \
  constexpr auto field(Tag);           /* NOLINT */ \
  template struct Expose<Tag, &member> /* NOLINT(bugprone-macro-parentheses) */

using Cholesky = Eigen::LLT<Eigen::MatrixXd>;
BENCH_EXPOSE(Value, Variable::value_);
BENCH_EXPOSE(FirstEstimate, Variable::first_estimate_);
BENCH_EXPOSE(Feature, Landmark::feature_);
BENCH_EXPOSE(Anchor, Landmark::anchor_);
BENCH_EXPOSE(PoseCamera, Pose::camera_);
BENCH_EXPOSE(Factor, Cholesky::m_matrix);
BENCH_EXPOSE(Norm, Cholesky::m_l1_norm);
BENCH_EXPOSE(IsComputed, Cholesky::m_isInitialized);
BENCH_EXPOSE(Outcome, Cholesky::m_info);

}  // namespace
}  // namespace bench

#endif
