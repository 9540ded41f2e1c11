// One graph with every kind of thing that a snapshot can hold, and code that reads and grows all of
// it. Stored snapshots have these types, so they must never change.
#ifndef HPVM_TEST_ZOO_HPP
#define HPVM_TEST_ZOO_HPP

#include <array>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <forward_list>
#include <hpvm_dclib.hpp>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <valarray>
#include <variant>
#include <vector>

namespace zoo {

struct Animal {
  virtual ~Animal() = default;
  virtual std::size_t weight() const = 0;
  bool is_tame = true;
};

struct Named {
  virtual ~Named() = default;
  virtual std::string name() const { return own_name; }
  std::string own_name = "a name that is too long to be short";
};

struct Snail : Animal {
  std::size_t weight() const override { return 1; }
};

struct Kangaroo : Animal, Named {
  std::size_t weight() const override { return leaps.size() + (joey ? joey->weight() : 0); }
  std::vector<float> leaps{1, 2, 3};
  std::unique_ptr<Animal> joey;
};

struct Swimmer : virtual Animal {
  int fins = 2;
};
struct Walker : virtual Animal {
  int legs = 4;
};
struct Otter : Swimmer, Walker {
  std::size_t weight() const override { return static_cast<unsigned>(fins ^ legs); }
};

struct Keeper {
  std::string name;
  Keeper* next;
  const Animal* favourite;
};

struct Tree {
  std::int16_t value;
  std::unique_ptr<Tree> left, right;
};

struct Cage {
  std::string label;
  std::weak_ptr<Cage> itself;
};

struct Feed {
  enum Kind : std::uint8_t { grams, text } kind;
  unsigned portions : 3;
  union {
    int amount HPVM_WHEN(kind == grams);
    const char* recipe HPVM_WHEN(kind == text) HPVM_STRING;
  };
  int count;
  const short* times HPVM_COUNT(count);
};

struct Log {
  int size;
  long entries[1] HPVM_COUNT(size);
};

struct __attribute__((packed)) Tag {
  char letter;
  Keeper* keeper;
};

struct Census {
  std::vector<int> counted;
  std::vector<int> left_out;
};

struct Zoo {
  std::vector<std::unique_ptr<Animal>> animals;
  std::vector<Keeper> keepers;
  Keeper* visitor = nullptr;
  Keeper* in_arena = nullptr;
  alignas(8) unsigned char arena[sizeof(Keeper)] = {};
  Tag tag{};
  std::unique_ptr<Tree> tree;
  std::shared_ptr<Cage> cage, same_cage;
  std::weak_ptr<Cage> gone;
  std::map<std::string, std::vector<double>> weights;
  std::multiset<int> ages;
  std::set<const Keeper*> on_duty;
  std::unordered_map<std::string, int> by_name;
  std::unordered_multimap<short, std::string> by_number;
  std::unordered_set<double> prices;
  std::list<std::string> tour;
  std::list<std::string>::iterator stop;
  std::forward_list<int> queue;
  std::deque<std::u16string> signs;
  std::vector<bool> is_open;
  std::valarray<int> visits;
  std::optional<std::string> motto;
  std::optional<int> year;
  std::vector<std::variant<bool, std::string, std::vector<int>>> notes;
  std::string_view short_motto;
  std::filesystem::path plan;
  std::array<Feed, 2> feeds{};
  Log* log = nullptr;
  Census census;
  mutable std::mutex lock;
};

}  // namespace zoo

template <>
inline void hpvm_snapshot_custom<zoo::Census>(HpvmBuf& buf, zoo::Census* dst_obj,
                                              zoo::Census* original_obj) {
  buf.copy(dst_obj->counted, original_obj->counted);
}

namespace zoo {

inline std::unique_ptr<Zoo> make() {
  auto zoo = std::make_unique<Zoo>();
  auto kangaroo = std::make_unique<Kangaroo>();
  kangaroo->joey = std::make_unique<Snail>();
  zoo->animals.push_back(std::move(kangaroo));
  zoo->animals.push_back(std::make_unique<Otter>());
  zoo->keepers = {{"first", nullptr, zoo->animals[1].get()},
                  {"the second keeper of the zoo", nullptr, nullptr}};
  zoo->visitor = hpvm_new<Keeper>(Keeper{"visitor", zoo->keepers.data(), zoo->animals[0].get()});
  zoo->in_arena = ::new (zoo->arena) Keeper{"arena", zoo->visitor, nullptr};
  zoo->keepers[0].next = zoo->visitor;
  zoo->tag = {'t', &zoo->keepers[1]};
  zoo->tree = std::make_unique<Tree>(Tree{1, std::make_unique<Tree>(Tree{2, {}, {}}), {}});
  zoo->cage = zoo->same_cage = std::make_shared<Cage>(Cage{"north", {}});
  zoo->cage->itself = zoo->cage;
  zoo->gone = std::make_shared<Cage>();
  zoo->weights = {{"a", {1.5}}, {"b", {}}, {"c", {2.5, 3.5}}, {"d", {4}}};
  zoo->ages = {3, 3, 5, 8, 13};
  zoo->on_duty = {zoo->keepers.data(), &zoo->keepers[1]};
  zoo->by_name = {{"one", 1}, {"two", 2}, {"three", 3}};
  zoo->by_number = {{-1, "minus"}, {7, "seven"}, {7, "again"}};
  zoo->prices = {0.5, 9.75};
  zoo->tour = {"gate", "pond", "the house of the nocturnal animals"};
  zoo->stop = std::next(zoo->tour.begin());
  zoo->queue = {4, 5};
  zoo->signs = {u"in", u"this way to the way out"};
  zoo->is_open.assign(70, true);
  zoo->visits = {10, 20, 30};
  zoo->motto = "every animal has its keeper";
  zoo->notes = {true, std::string("note"), std::vector<int>{6}};
  zoo->short_motto = std::string_view(*zoo->motto).substr(6, 6);
  zoo->plan = "/maps/of the zoo, north and south/plan.png";
  static const short times[] = {8, 17};
  zoo->feeds[0].kind = Feed::text;
  zoo->feeds[0].recipe = "fish";
  zoo->feeds[1].portions = 5;
  zoo->feeds[1].amount = 250;
  zoo->feeds[1].count = 2;
  zoo->feeds[1].times = times;
  zoo->log = static_cast<Log*>(hpvm_calloc(4, sizeof(long)));
  zoo->log->size = 3;
  zoo->census.counted = {9, 8};
  return zoo;
}

// Reads everything, with the library's const operations. It assumes only what validation promises.
class Reader {
 public:
  std::uint64_t digest(const Zoo& zoo) {
    const std::lock_guard<std::mutex> held(zoo.lock);
    for (const auto& animal : zoo.animals) {
      read(animal.get());
    }
    for (const Keeper& keeper : zoo.keepers) {
      read(&keeper);
    }
    for (const Keeper* keeper : {zoo.visitor, zoo.in_arena, +zoo.tag.keeper}) {
      read(keeper);
    }
    read(zoo.tree.get());
    for (const std::shared_ptr<Cage>& cage : {zoo.cage, zoo.same_cage, zoo.gone.lock()}) {
      add(cage ? cage->label + (cage->itself.lock() == cage ? "+" : "-") : "none");
    }
    read_containers(zoo);
    read_annotated(zoo);
    return digest_;
  }

 private:
  void add(std::uint64_t number) { digest_ = (digest_ ^ number) * 1099511628211U; }
  void add(std::string_view text) {
    for (const char letter : text) {
      add(static_cast<unsigned char>(letter));
    }
  }
  void add_real(double number) {
    std::uint64_t bits = 0;
    __builtin_memcpy(&bits, &number, sizeof bits);
    add(bits);
  }
  template <class Numbers>
  void add_all(const Numbers& numbers) {
    for (const auto number : Numbers(numbers)) {
      add(static_cast<std::uint64_t>(number));
    }
  }

  void read(const Animal* animal) {
    if (animal != nullptr) {
      add(animal->weight() + (animal->is_tame ? 1 : 0));
      const auto* named = dynamic_cast<const Named*>(animal);
      add(named != nullptr ? named->name() : "");
      const auto* walker = dynamic_cast<const Walker*>(animal);
      add(walker != nullptr ? walker->weight() : 0);
    }
  }
  void read(const Keeper* keeper) {
    // Raw pointers may form a ring.
    for (int step = 0; keeper != nullptr && step < 4; ++step, keeper = keeper->next) {
      add(keeper->name.c_str());
      read(keeper->favourite);
    }
  }
  void read(const Tree* tree) {
    if (tree != nullptr) {
      add(static_cast<std::uint64_t>(tree->value));
      read(tree->left.get());
      read(tree->right.get());
    }
  }

  // Neither depends on the order within a hash table.
  template <class Table, class Value>
  void read_table(const Table& table, Value value) {
    std::uint64_t sum = Table(table) == table ? 1 : 0;
    for (const auto& entry : table) {
      sum += value(entry);
    }
    std::size_t in_buckets = 0;
    for (std::size_t bucket = 0; bucket < table.bucket_count(); ++bucket) {
      in_buckets += table.bucket_size(bucket);
    }
    add(sum + in_buckets);
  }

  void read_containers(const Zoo& zoo) {
    for (auto entry = zoo.weights.rbegin(); entry != zoo.weights.rend(); ++entry) {
      add(entry->first);
      add(zoo.weights.count(entry->first));
      for (const double weight : entry->second) {
        add_real(weight);
      }
    }
    add_all(zoo.ages);
    add(zoo.ages.count(3));
    for (const Keeper* keeper : zoo.on_duty) {
      add(zoo.on_duty.count(keeper) + (keeper != nullptr ? keeper->name.size() : 0));
    }
    read_table(zoo.by_name, [&](const auto& entry) {
      return zoo.by_name.count(entry.first) * static_cast<unsigned>(entry.second);
    });
    read_table(zoo.by_number, [&](const auto& entry) {
      return zoo.by_number.count(entry.first) * entry.second.size();
    });
    read_table(zoo.prices, [&](double price) { return zoo.prices.count(price); });
    for (auto place = zoo.tour.end(); place != zoo.tour.begin();) {
      add(*--place);
      add(place == zoo.stop ? 1 : 0);
    }
    add_all(zoo.queue);
    for (std::size_t index = 0; index < zoo.signs.size(); ++index) {
      add_all(zoo.signs[index]);
    }
    add(static_cast<std::uint64_t>(zoo.signs.end() - zoo.signs.begin()));
    for (const bool is_open : zoo.is_open) {
      add(is_open ? 1 : 0);
    }
    add_all(zoo.visits);
    add(zoo.motto.value_or("none"));
    add(static_cast<std::uint64_t>(zoo.year.value_or(0)));
    for (const auto& note : zoo.notes) {
      add(note.index() + (decltype(zoo.notes)::value_type(note) == note ? 10 : 0));
    }
    add(zoo.short_motto);
    for (const auto& part : zoo.plan) {
      add(part.native());
    }
    add((zoo.plan.parent_path() / zoo.plan.stem()).lexically_normal().native());
    add(zoo.plan.root_path().native() + zoo.plan.relative_path().native() +
        zoo.plan.extension().native());
  }

  void read_annotated(const Zoo& zoo) {
    for (const Feed& feed : zoo.feeds) {
      add(feed.portions);
      if (feed.kind == Feed::text) {
        add(feed.recipe != nullptr ? feed.recipe : "");
      } else if (feed.kind == Feed::grams) {
        add(static_cast<std::uint64_t>(feed.amount));
      }
      for (int index = 0; feed.times != nullptr && index < feed.count; ++index) {
        add(static_cast<std::uint64_t>(feed.times[index]));
      }
    }
    const long* entries = zoo.log != nullptr ? zoo.log->entries : nullptr;
    for (int index = 0; entries != nullptr && index < zoo.log->size; ++index) {
      add(static_cast<std::uint64_t>(entries[index]));
    }
    add_all(zoo.census.counted);
    add_all(zoo.census.left_out);
  }

  std::uint64_t digest_ = 0;
};

inline std::uint64_t digest(const Zoo& zoo) { return Reader().digest(zoo); }

// Grows and shrinks every container. Raw pointers into them are left dangling.
inline void rework(Zoo& zoo) {
  for (int step = 0; step < 40; ++step) {
    const std::string text(static_cast<std::size_t>(step), 'x');
    zoo.animals.push_back(std::make_unique<Snail>());
    zoo.keepers.push_back({text, nullptr, nullptr});
    zoo.weights[text].push_back(step);
    zoo.ages.insert(step);
    zoo.by_name[text] = step;
    zoo.by_number.emplace(step, text);
    zoo.prices.insert(step);
    zoo.tour.push_front(text);
    zoo.queue.push_front(step);
    zoo.signs.emplace_front(text.size(), u'<');
    zoo.signs.emplace_back(text.size(), u'>');
    zoo.is_open.push_back(true);
    zoo.notes.emplace_back(text);
    zoo.plan /= text;
    zoo.census.left_out.push_back(step);
  }
  const auto drain = [](auto& container) {
    while (!container.empty()) {
      container.erase(container.begin());
    }
  };
  drain(zoo.weights);
  drain(zoo.ages);
  drain(zoo.on_duty);
  drain(zoo.by_name);
  drain(zoo.by_number);
  drain(zoo.prices);
  drain(zoo.tour);
  drain(zoo.signs);
  zoo.visits.resize(100);
  zoo.motto = zoo.motto.value_or("") + std::string(100, '!');
  zoo.cage = std::make_shared<Cage>();
  zoo.tree.reset();
}

}  // namespace zoo

#endif
