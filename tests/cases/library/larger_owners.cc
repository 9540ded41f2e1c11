// A smart pointer may own more than its type says: a derived class without a vtable, or an array.
// with: larger_owners.part.cc
// flags: -std=c++20
#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "check.hpp"

struct Term {
  int kind = 0;
};

struct Located {
  long line = 7;
};

struct Name : Term {
  std::string text = std::string(40, 'n');
};

struct Sum : Located, Term {
  std::shared_ptr<Term> left;
  std::weak_ptr<Term> parent;
  Term hint{4};
};

template <class T>
struct Literal : Term {
  T value{};
};

struct Callback : Term {
  std::function<void()> run;
};

struct Slot {
  Term first{9};
  int* stray = nullptr;
};

struct Token {
  int kind = 0;
};
std::shared_ptr<Token> make_word();

struct Shape {
  int kind = 0;
};
std::shared_ptr<Shape> make_twin();

namespace {
// The other file has a class of this name too.
struct Twin : Shape {
  std::string text;
};
struct Lone : Shape {
  long number = 8;
};
}  // namespace

struct Sealed {
  int number = 3;
};

template <class T>
struct Arena : std::allocator<T> {
  Arena() = default;
  template <class U>
  Arena(const Arena<U>& /*other*/) {}
  template <class U>
  struct rebind {
    using other = Arena<U>;
  };
  long state = 0;
};

struct Pair {
  int a, b;
};

struct DeleteArray {
  void operator()(Pair* all) const { delete[] all; }
};

struct DeleteByKind {
  void operator()(Term* term) const { delete static_cast<Literal<double>*>(term); }
};

struct Root {
  std::vector<std::shared_ptr<Term>> terms;
  std::shared_ptr<void> any;
  std::shared_ptr<double> by_deleter, by_lambda;
  std::shared_ptr<std::string> texts;
  std::shared_ptr<short[]> plain, made;
  std::shared_ptr<int[3]> fixed;
  std::unique_ptr<Pair, DeleteArray> pairs;
  int count = 2;
  std::shared_ptr<int> counted HPVM_COUNT(count);
  // These lead to no more than their types say.
  std::shared_ptr<Term> first_field, later_field;
  std::shared_ptr<Sealed> by_heir;
  std::shared_ptr<int> single;
};

template <class T>
const T& as(const std::shared_ptr<Term>& term) {
  return static_cast<const T&>(*term);
}

Root make_root() {
  Root root;
  const auto sum = std::make_shared<Sum>();
  sum->left = std::make_shared<Name>();
  sum->parent = sum;
  root.terms = {sum,
                std::shared_ptr<Term>(new Name),
                std::make_unique<Literal<long>>(Literal<long>{{1}, 11}),
                std::make_shared<Literal<std::string>>(Literal<std::string>{{2}, "twelve"}),
                std::shared_ptr<Name>(
                    new Name, [state = root.count](Name* own) { delete (own + state - 2); }),
                std::allocate_shared<Name>(Arena<Name>()),
                std::make_shared<Term>(Term{6})};
  root.any = std::make_shared<Name>();
  root.by_deleter = {new double[3]{1, 2, 3}, std::default_delete<double[]>()};
  root.by_lambda = {new double[4]{1, 2, 3, 4}, [](const double* all) { delete[] all; }};
  root.texts = {new std::string[2]{"a", std::string(50, 'b')},
                [](const std::string* all) { delete[] all; }};
  root.plain.reset(new short[5]{1, 2, 3, 4, 5});
  root.made = std::make_shared<short[]>(7, 8);
  root.fixed = std::make_shared<int[3]>(9);
  root.pairs.reset(new Pair[2]{{1, 2}, {3, 4}});
  const auto numbers = std::make_shared<std::vector<int>>(std::vector{5, 6, 7});
  root.counted = {numbers, numbers->data()};

  static int outside = 0;
  const auto slot = std::make_shared<Slot>(Slot{{9}, &outside});
  root.first_field = {slot, &slot->first};
  const auto other = std::make_shared<Sum>();
  root.later_field = {other, &other->hint};
  struct Enabler : Sealed {};
  root.by_heir = std::make_shared<Enabler>();
  root.single = {new int(1), [](const int* own) { delete own; }};
  return root;
}

void verify(const Root& root) {
  const Sum& sum = as<Sum>(root.terms[0]);
  CHECK(sum.line == 7 && as<Name>(sum.left).text.size() == 40 && sum.hint.kind == 4);
  CHECK(sum.parent.lock() == root.terms[0] && root.terms[6]->kind == 6);
  for (const int index : {1, 4, 5}) {
    CHECK(as<Name>(root.terms[index]).text == std::string(40, 'n'));
  }
  CHECK(as<Literal<long>>(root.terms[2]).value == 11);
  CHECK(as<Literal<std::string>>(root.terms[3]).value == "twelve");
  CHECK(static_cast<const Name*>(root.any.get())->text.size() == 40);
  CHECK(root.by_deleter.get()[2] == 3 && root.by_lambda.get()[3] == 4);
  CHECK(root.texts.get()[1] == std::string(50, 'b'));
  CHECK(root.plain[4] == 5 && root.made[6] == 8 && root.fixed[2] == 9);
  CHECK(root.pairs.get()[1].b == 4 && root.counted.get()[1] == 6);
  CHECK(root.first_field->kind == 9 && root.later_field->kind == 4);
  CHECK(root.by_heir->number == 3 && *root.single == 1);
}

template <class T>
hpvm::Snapshot<T> strictly(const T& object) {
  return test::ok(hpvm::try_snapshot(&object, {hpvm::Untracked::error}));
}

template <class T>
bool is_suspect(const T& object, const char* text) {
  return test::fails(hpvm::try_snapshot(&object, {hpvm::Untracked::error}),
                     hpvm::ErrorCode::untracked_pointer, text);
}

struct Stated {
  std::shared_ptr<Term> term HPVM_COUNT(1);
  std::unique_ptr<Term, DeleteByKind> own HPVM_COUNT(1);
};

void check_reports() {
  const std::shared_ptr<Term> callback = std::make_shared<Callback>();
  CHECK(is_suspect(callback, "into a `Callback`, which this file has no description of"));
  CHECK(is_suspect(make_word(), "into a `Word`"));
  const std::shared_ptr<Shape> twin = std::make_shared<Twin>();
  CHECK(is_suspect(twin, "into a `Twin`") && is_suspect(make_twin(), "into a `Twin`"));
  const auto lone = strictly(std::shared_ptr<Shape>(std::make_shared<Lone>()));
  CHECK(static_cast<const Lone&>(**lone.view()).number == 8);
  std::unique_ptr<Term, DeleteByKind> own(new Literal<double>{{3}, 1.5});
  CHECK(is_suspect(own, "may be the start of a larger object"));
  const Stated stated{callback, std::move(own)};
  const auto part = strictly(stated);
  CHECK(part.view()->own->kind == 3);

  const std::shared_ptr<float> from_c(static_cast<float*>(std::calloc(9, sizeof(float))),
                                      std::free);
  from_c.get()[8] = 2;
  // Only a sanitizer's malloc knows the exact size.
  const auto measured = hpvm::try_snapshot(&from_c, {hpvm::Untracked::error});
  CHECK(measured ? measured->view()->get()[8] == 2 : is_suspect(from_c, "may be for an array"));
  const std::shared_ptr<Slot> pooled(new Slot[2], [](const Slot* all) { delete[] all; });
  CHECK(is_suspect(pooled, "may be for an array"));

  // The tracked heap knows how large the block is.
  struct Free {
    void operator()(Term* term) const { hpvm_free(term); }
  };
  const std::unique_ptr<Term, Free> tracked(new (hpvm_calloc(1, sizeof(Literal<double>)))
                                                Literal<double>{{3}, 2.5});
  const auto whole = strictly(tracked);
  CHECK(static_cast<const Literal<double>&>(**whole.view()).value == 2.5);
}

struct FreePair {
  void operator()(Pair* pair) const { std::free(pair); }
};

void check_malloc_blocks() {
  const auto pairs = [](std::size_t count) {
    return std::unique_ptr<Pair, FreePair>(static_cast<Pair*>(std::calloc(count, sizeof(Pair))));
  };
  const auto many = pairs(100);
  many.get()[99].b = 7;
  // Only a sanitizer's malloc knows the exact size.
  const auto measured = hpvm::try_snapshot(&many, {hpvm::Untracked::error});
  CHECK(measured ? measured->view()->get()[99].b == 7 : is_suspect(many, "may be for an array"));
  const auto single = strictly(pairs(1));
  CHECK((*single.view())->b == 0);
}

struct WithOwner {
  std::shared_ptr<float> first;
  std::shared_ptr<std::vector<float>> all;
};

void check_aliases() {
  const char* const text = "elements of a container that it owns";
  const auto floats = std::make_shared<std::vector<float>>(100, 2.0F);
  const auto letters = std::make_shared<std::string>(50, 'x');
  const std::shared_ptr<std::array<int, 4>> row(new std::array<int, 4>{});
  CHECK(is_suspect(std::shared_ptr<float>(floats, floats->data()), text));
  CHECK(is_suspect(std::shared_ptr<const char>(letters, letters->c_str()), text));
  CHECK(is_suspect(std::shared_ptr<int>(row, row->data()), text));

  const auto later = strictly(std::shared_ptr<float>(floats, floats->data() + 5));
  const auto whole = strictly(WithOwner{{floats, floats->data()}, floats});
  CHECK(**later.view() == 2 && whole.view()->first.get()[99] == 2);
}

int main() {
  test::in_new_process<Root>([] { return strictly(make_root()); }, verify);
  test::here([] {
    const auto snapshot = strictly(make_root());
    const auto view = snapshot.view();
    const std::unique_ptr<Root> restored(test::ok(hpvm::restore(snapshot)));
    for (const Root* root : {&*view, restored.get()}) {
      const auto again = strictly(*root);
      verify(*again.view());
    }
    check_reports();
    check_malloc_blocks();
    check_aliases();
  });
}
