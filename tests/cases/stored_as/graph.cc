// Objects with a stored_as are real objects in views and restored graphs, wherever they lie.
// valgrind
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "check.hpp"

// It points into itself, hides the rest behind an incomplete type, and cannot be moved.
class Label {
 public:
  explicit Label(const std::string& text);
  Label(const Label& other) : Label(other.text()) {}
  Label& operator=(const Label&) = delete;
  ~Label();
  const std::string& text() const;
  bool operator<(const Label& other) const { return text() < other.text(); }
  bool operator==(const Label& other) const { return text() == other.text(); }

  static inline int alive = 0;

 private:
  struct Hidden;
  Hidden* hidden_;
  const Label* self_ = this;
};

template <>
struct hpvm::stored_as<Label> {
  using type = std::string;
  static type store(const Label& label) { return label.text(); }
  static Label rebuild(const type& text) { return Label(text); }
};

struct LabelHash {
  // It has another seed in each process.
  std::size_t operator()(const Label& label) const {
    return std::hash<std::string>()(label.text()) + static_cast<std::size_t>(getpid());
  }
};

// Its rebuild looks at what its elements lead to.
template <class T>
struct alignas(32) Shelf {
  std::map<std::string, T> by_name;
};

template <class T>
struct hpvm::stored_as<Shelf<T>> {
  using type = std::vector<T>;
  static type store(const Shelf<T>& shelf) {
    type all;
    for (const auto& entry : shelf.by_name) {
      all.push_back(entry.second);
    }
    return all;
  }
  static Shelf<T> rebuild(const type& all) {
    Shelf<T> shelf;
    for (const T& own : all) {
      shelf.by_name.emplace(own->name.text(), own);
    }
    return shelf;
  }
};

struct Book {
  Label name;
};

struct Item {
  virtual ~Item() = default;
};

struct Tagged : Item {
  Label tag{"tag"};
};

struct Library {
  Shelf<const Book*> borrowed;
  Shelf<std::shared_ptr<Book>> owned;
  std::vector<Book> books;
  std::shared_ptr<Book> favourite;
  const Label* current = nullptr;
  std::optional<Label> absent, present;
  std::variant<int, Label> either;
  std::map<Label, int> sorted;
  std::unordered_map<Label, int, LabelHash> hashed;
  std::unique_ptr<Item> item;
  Label skipped HPVM_SKIP{"left out"};
};

struct Label::Hidden {
  std::string text;
};
Label::Label(const std::string& text) : hidden_(new Hidden{text}) { ++alive; }
Label::~Label() {
  CHECK(self_ == this);
  delete hidden_;
  --alive;
}
const std::string& Label::text() const { return hidden_->text; }

std::unique_ptr<Library> make() {
  auto library = std::make_unique<Library>();
  for (int i = 0; i < 40; ++i) {
    const Label name("a name that is too long to be short, " + std::to_string(i));
    library->books.push_back({name});
    library->sorted.emplace(name, i);
    library->hashed.emplace(name, i);
  }
  library->borrowed.by_name.emplace(library->books[3].name.text(), &library->books[3]);
  library->favourite = std::make_shared<Book>(Book{Label("favourite")});
  library->owned.by_name.emplace("favourite", library->favourite);
  library->owned.by_name.emplace("other", std::make_shared<Book>(Book{Label("other")}));
  library->current = &library->books[7].name;
  library->present.emplace("present");
  library->either.emplace<Label>("either");
  library->item = std::make_unique<Tagged>();
  return library;
}

void verify(const Library& library) {
  CHECK(test::is_aligned(&library.owned, 32) && library.current == &library.books[7].name);
  CHECK(library.borrowed.by_name.at(library.books[3].name.text()) == &library.books[3]);
  CHECK(library.owned.by_name.at("favourite") == library.favourite);
  CHECK(library.owned.by_name.at("other")->name.text() == "other");
  CHECK(!library.absent && library.present && library.present->text() == "present");
  CHECK(std::get<Label>(library.either).text() == "either" && library.skipped.text().empty());
  CHECK(dynamic_cast<const Tagged&>(*library.item).tag.text() == "tag");
  for (int i = 0; i < 40; ++i) {
    const Label& name = library.books[static_cast<std::size_t>(i)].name;
    CHECK(library.sorted.at(name) == i && library.hashed.at(name) == i);
  }
}

int main() {
  test::in_new_process<Library>([] { return hpvm_do_snapshot(make().get()); }, verify);
  test::here([] {
    const auto snapshot = hpvm_do_snapshot(make().get());
    const auto same = hpvm_do_snapshot(make().get());
    CHECK(Label::alive == 0);
    {
      const auto view = snapshot.view();
      const int built = Label::alive;
      verify(*snapshot.view());
      CHECK(built > 0 && Label::alive == built);
      verify(*view);

      // What travels from a view has none of this process's objects in it.
      const int file = memfd_create("sent", 0);
      test::ok(hpvm::send(file, view));
      lseek(file, 0, SEEK_SET);
      const auto received = test::ok(hpvm::receive<Library>(file));
      CHECK(Label::alive == built);
      verify(*received.view());
      close(file);

      const auto again = hpvm_do_snapshot(view.get());
      CHECK(again.buf->untracked_pointers() == 0);
      verify(*again.view());
    }
    CHECK(Label::alive == 0 && test::same_bytes(snapshot.buf, same.buf));

    std::unique_ptr<Library> copy(test::ok(hpvm::restore(snapshot)));
    CHECK(copy->favourite.use_count() == 2 && copy->owned.by_name.at("other").use_count() == 1);
    copy->owned.by_name.clear();
    copy->books.push_back({Label("more")});
    copy.reset();
    CHECK(Label::alive == 0);

    // A snapshot that is freed during a use takes its objects along.
    CHECK(use_on_device<Library>(hpvm_do_snapshot(make().get()).buf) != nullptr);
    CHECK(Label::alive == 0);
  });
  test::in_new_process<Label>(
      [] {
        const Label root("root");
        return hpvm_do_snapshot(&root);
      },
      [](const Label& root) { CHECK(root.text() == "root"); });
}
