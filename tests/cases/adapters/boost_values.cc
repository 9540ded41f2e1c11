// Boost's sums and containers are used in place, with no include.
// library: boost
// library: newest-boost
#include <algorithm>
#ifndef __clang__
// A false alarm in Boost 1.74's small_vector.
#pragma GCC diagnostic ignored "-Wstringop-overread"
#endif

#include <boost/circular_buffer.hpp>
#include <boost/container/flat_map.hpp>
#include <boost/container/flat_set.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/container/static_vector.hpp>
#include <boost/container/vector.hpp>
#include <boost/dynamic_bitset.hpp>
#include <boost/optional.hpp>
#include <boost/variant.hpp>
#include <boost/variant2/variant.hpp>
#include <list>
#include <string>
#include <vector>

#include "round_trip.hpp"

namespace bc = boost::container;
namespace v2 = boost::variant2;

std::string text(int number) { return std::string(30, 't') + std::to_string(number); }

struct Sum;
using Term = boost::variant<int, std::string, boost::recursive_wrapper<Sum>>;
struct Sum {
  Term left, right;
};

// Its move may throw, so a variant2 has two buffers for it.
struct Note {
  std::string words;
  explicit Note(std::string own) : words(std::move(own)) {}
  Note(const Note&) = default;
  Note& operator=(const Note&) = default;
};

struct Values {
  boost::optional<std::string> note, no_note;
  boost::optional<int> level;
  boost::optional<const int&> chosen;
  Term term;
  boost::variant<char, double> number;
  v2::variant<int, std::string> key;
  v2::variant<int, Note> first, second;
  bc::vector<std::string> names, no_names;
  bc::small_vector<std::string, 2> few, many;
  bc::small_vector<short, 3> shorts;
  bc::static_vector<std::vector<int>, 3> rows;
  bc::static_vector<int, 4> cells;
  bc::flat_map<std::string, bc::small_vector<int, 1>> index;
  bc::flat_set<int> seen;
  boost::circular_buffer<std::string> recent{3}, unused;
  boost::circular_buffer<double> window{8};
  boost::dynamic_bitset<> bits;
  const std::string *into_few, *into_many;
  const std::string* into_recent HPVM_COUNT(1);
};

Values* make() {
  auto* own = new Values();
  own->note = own->no_note = text(1);
  own->no_note = boost::none;
  own->level = 4;
  own->term = Sum{1, Sum{text(2), 3}};
  own->number = 2.5;
  own->key = text(3);
  own->first = Note(text(4));
  own->second = Note(text(0));
  own->second.emplace<Note>(text(5));
  own->names.reserve(9);
  own->names = {text(6), "short"};
  own->no_names.reserve(2);
  own->few = {text(7)};
  own->many = {text(8), text(9), text(10)};
  own->shorts = {1, 2, 3};
  own->rows = {{1, 2}, {}};
  own->cells = {5, 6, 7};
  own->cells.pop_back();
  own->chosen = own->cells[1];
  own->index[text(2)] = {1, 2, 3};
  own->index[text(1)] = {4};
  own->seen = {3, 1, 2};
  for (int i = 0; i < 5; ++i) {
    own->recent.push_back(text(i));
    own->window.push_front(i);
  }
  own->bits.resize(70);
  own->bits.set(69);
  own->into_few = own->few.data();
  own->into_many = &own->many[2];
  own->into_recent = &own->recent[1];
  return own;
}

template <class T, class Container>
bool holds(const Container& container, std::initializer_list<T> all) {
  return std::equal(container.begin(), container.end(), all.begin(), all.end());
}

void verify(const Values& own) {
  CHECK(own.note == text(1) && !own.no_note && own.level == 4 && &*own.chosen == &own.cells[1]);
  const Sum& inner = boost::get<Sum>(boost::get<Sum>(own.term).right);
  CHECK(boost::get<std::string>(inner.left) == text(2) && boost::get<int>(inner.right) == 3);
  CHECK(boost::get<double>(own.number) == 2.5 && v2::get<1>(own.key) == text(3));
  CHECK(v2::get<Note>(own.first).words == text(4) && v2::get<Note>(own.second).words == text(5));
  CHECK(holds<std::string>(own.names, {text(6), "short"}) && own.no_names.empty());
  CHECK(holds(own.few, {text(7)}) && holds(own.many, {text(8), text(9), text(10)}));
  CHECK(own.few.capacity() >= 2 && holds<short>(own.shorts, {1, 2, 3}));
  CHECK(holds<std::vector<int>>(own.rows, {{1, 2}, {}}) && holds(own.cells, {5, 6}));
  CHECK(holds(own.index.at(text(2)), {1, 2, 3}) && holds(own.index.at(text(1)), {4}));
  CHECK(holds(own.seen, {1, 2, 3}) && own.bits.size() == 70 && own.bits.find_first() == 69);
  CHECK(holds(own.recent, {text(2), text(3), text(4)}) && own.recent.full());
  CHECK(holds<double>(own.window, {4, 3, 2, 1, 0}) && own.window.capacity() == 8);
  CHECK(own.unused.capacity() == 0 && own.into_recent == &own.recent[1]);
  CHECK(own.into_few == own.few.data() && own.into_many == &own.many[2]);
}

void change(Values& own) {
  for (int i = 0; i < 40; ++i) {
    own.names.push_back(text(i));
    own.no_names.push_back(text(i));
    own.few.push_back(text(i));
    own.many.push_back(text(i));
    own.index[text(i)].push_back(i);
    own.seen.insert(-i);
    own.recent.push_back(text(i));
    own.window.push_back(i);
    own.bits.push_back(true);
  }
  own.no_note.swap(own.note);
  own.term = 0;
  own.key = 1;
  own.second = 2;
  own.rows.emplace_back(100);
  own.unused.set_capacity(2);
  CHECK(own.recent.front() == text(37) && own.window.front() == 32 && own.few.size() == 41);
}

void damage_is_refused() {
  const std::unique_ptr<Values> made(make());
  const Values& own = *made;
  const auto is_refused = [&](const char* name, const auto& field, std::size_t offset, auto step) {
    return test::is_refused(own, name, test::adding(own, field, offset, step));
  };
  CHECK(is_refused("Values.note", own.note, 0, char{1}));
  CHECK(is_refused("Values.term", own.term, 0, 1));
  CHECK(is_refused("Values.number", own.number, 0, -2));
  CHECK(is_refused("Values.names", own.names, 16, 1L));
  CHECK(is_refused("Values.few", own.few, 0, 8L));
  CHECK(is_refused("Values.few", own.few, 16, 9L));
  CHECK(is_refused("Values.cells", own.cells, 16, 3L));
  CHECK(is_refused("Values.window", own.window, 32, 1L));
  CHECK(is_refused("Values.bits", own.bits, 24, 64L));
}

void values_are_written_back() {
  const std::unique_ptr<Values> own(make());
  const auto snapshot = test::strict_snapshot(*own);
  {
    const auto view = snapshot.view();
    view->level = boost::none;
    view->number = 'c';
    view->shorts[2] = 9;
    view->index.at(text(2))[0] = 8;
    view->window[4] = 7;
    view->many[1][0] = 'x';
  }
  test::ok(hpvm::write_back(snapshot, own.get()));
  CHECK(!own->level && boost::get<char>(own->number) == 'c' && own->shorts[2] == 9);
  CHECK(own->index.at(text(2))[0] == 8 && own->window[4] == 7 && own->many[1][0] == 'x');
}

// Its restored storage would be smaller than its capacity says.
void a_vector_that_has_shrunk_in_a_view_is_not_restored() {
  const bc::vector<int> numbers{1, 2, 3};
  const auto snapshot = test::strict_snapshot(numbers);
  const auto view = snapshot.view();
  view->pop_back();
  CHECK(test::fails(hpvm::restore(view), hpvm::ErrorCode::damaged, "vector"));
  const std::unique_ptr<bc::vector<int>> again(
      test::ok(hpvm::restore(test::strict_snapshot(*view))));
  CHECK(holds(*again, {1, 2}));
}

// The copies lie in the order of the list, which is not that of the originals' addresses.
struct Ranks {
  std::list<int> players;
  bc::flat_set<const int*> seen;
  bc::flat_map<const int*, std::string> names;
};

Ranks* make_ranks() {
  auto* own = new Ranks();
  for (int i = 0; i < 40; ++i) {
    const int* player = i % 2 == 0 ? &own->players.emplace_back(i) : &own->players.emplace_front(i);
    own->seen.insert(player);
    own->names[player] = i % 3 == 0 ? text(i) : std::to_string(i);
  }
  return own;
}

void verify_ranks(const Ranks& own) {
  for (const int& player : own.players) {
    CHECK(own.seen.count(&player) == 1 && own.names.count(&player) == 1);
    CHECK(own.names.at(&player) == (player % 3 == 0 ? text(player) : std::to_string(player)));
  }
}

struct Shrinking {
  boost::container::vector<int> first{1, 2};
  boost::optional<std::string> second;
};

void a_new_pointer_is_found_past_a_vector_that_has_shrunk() {
  test::aborts_with("has gained a pointer", [] {
    const Shrinking original;
    const auto snapshot = test::strict_snapshot(original);
    const auto view = snapshot.view();
    view->first.pop_back();
    view->second.emplace(100, 'x');
  });
}

struct LeftOut {
  Values values HPVM_SKIP;
};

int main() {
  test::round_trip<Values>(make, verify, change);
  test::round_trip<Ranks>(
      make_ranks, verify_ranks, [](Ranks& own) { own.names[nullptr] = ""; }, test::Bytes::vary);
  test::here(damage_is_refused);
  test::here(values_are_written_back);
  test::here(a_vector_that_has_shrunk_in_a_view_is_not_restored);
  test::here(a_new_pointer_is_found_past_a_vector_that_has_shrunk);
  test::round_trip<LeftOut>([] { return new LeftOut{*std::unique_ptr<Values>(make())}; },
                            [](const LeftOut& own) {
                              CHECK(!own.values.note && own.values.many.empty());
                              CHECK(own.values.recent.empty() && own.values.term.which() == 0);
                            },
                            [](LeftOut& own) { own.values.few.resize(5, text(1)); });
}
