// Boost's types that keep objects in bytes, or a pointer as a distance, are reported or annotated.
// build warns: DC023
// no libc++
#include <boost/container/static_vector.hpp>
#include <boost/interprocess/offset_ptr.hpp>
#include <boost/optional.hpp>
#include <boost/variant.hpp>
#include <string>
#include <vector>

#include "check.hpp"

struct Settings {
  boost::optional<int> level;
  boost::optional<std::string> name;
  boost::variant<int, std::string> value;
  boost::container::static_vector<std::vector<int>, 2> rows;
  long local;
  std::vector<long> values;
  boost::interprocess::offset_ptr<long> best;
};

bool is_suspect(const Settings& settings, const char* field) {
  return test::fails(hpvm::try_snapshot(&settings, {hpvm::Untracked::error}),
                     hpvm::ErrorCode::untracked_pointer, field);
}

using Numbers = std::vector<double>;
HPVM_ANNOTATE(boost::optional<Numbers>, m_storage, HPVM_AS(Numbers) HPVM_WHEN(m_initialized));

int main() {
  test::here([] {
    static Settings all[4];
    all[0].level = 3;
    all[0].best = &all[0].local;
    test::ok(hpvm::try_snapshot(&all[0], {hpvm::Untracked::error}));
    all[0].values = {1};
    all[0].best = all[0].values.data();
    CHECK(is_suspect(all[0], "`Settings.best."));
    all[1].name = "short";
    CHECK(is_suspect(all[1], "`Settings.name."));
    all[2].value = "short";
    CHECK(is_suspect(all[2], "`Settings.value."));
    all[3].rows.emplace_back(1);
    CHECK(is_suspect(all[3], "`Settings.rows."));
  });

  using Root = std::vector<boost::optional<Numbers>>;
  test::in_new_process<Root>(
      [] {
        const Root root{Numbers{1, 2}, boost::none};
        return test::ok(hpvm::try_snapshot(&root, {hpvm::Untracked::error}));
      },
      [](const Root& root) { CHECK(root[0] == Numbers{1, 2} && !root[1]); });
}
