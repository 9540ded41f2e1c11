// A variant whose type does not list its alternatives is checked for addresses.
// An annotation of the user's takes the place of an adapter's model.
// library: boost
// no libc++
#include <boost/optional.hpp>
#include <boost/variant.hpp>
#include <string>
#include <vector>

#include "check.hpp"

struct Settings {
  boost::make_recursive_variant<std::string, int, std::vector<boost::recursive_variant_>>::type
      tree;
};

using Numbers = std::vector<double>;
HPVM_ANNOTATE(boost::optional<Numbers>, m_storage, HPVM_AS(Numbers) HPVM_WHEN(m_initialized));

int main() {
  test::here([] {
    static Settings all[2];
    all[0].tree = 3;
    const auto snapshot = test::ok(hpvm::try_snapshot(&all[0], {hpvm::Untracked::error}));
    CHECK(boost::get<int>(snapshot.view()->tree) == 3);
    all[1].tree = "short";
    CHECK(test::fails(hpvm::try_snapshot(&all[1], {hpvm::Untracked::error}),
                      hpvm::ErrorCode::untracked_pointer, "`Settings.tree."));
  });

  using Root = std::vector<boost::optional<Numbers>>;
  test::in_new_process<Root>(
      [] {
        const Root root{Numbers{1, 2}, boost::none};
        return test::ok(hpvm::try_snapshot(&root, {hpvm::Untracked::error}));
      },
      [](const Root& root) { CHECK(root[0] == Numbers{1, 2} && !root[1]); });
}
