# Changes the types of support/zoo.hpp in every way that leaves its digest as it is.

# Classes
s/^  bool is_tame = true;/  virtual int lives() const { return 1; }\n  long age = 3;\n&/
s/^struct Kangaroo : Animal, Named/struct Kangaroo : Named, Animal/
s/^struct Snail /struct HPVM_WAS(Snail) Slug /
s/<Snail>/<Slug>/
s/int fins = 2/long fins = 2/
s/std::vector<float> leaps/std::list<double> leaps/
s/^struct Keeper {/struct Sloth : Animal {\n  std::size_t weight() const override { return 9; }\n};\n\n&/

# Fields
s/std::int16_t value/std::int64_t value/
s/std::unique_ptr<Tree> left/std::shared_ptr<Tree> left/
s/^  std::weak_ptr<Cage> itself;/&\n  std::vector<std::string> rules{"do not feed"};/
s/{ grams, text }/{ pellets, text, grams }/
s/^  zoo->feeds\[1\].portions = 5;/&\n  zoo->feeds[1].kind = Feed::grams;/
s/portions : 3/portions : 5/
s/^  char letter;/  int letter;/
s/^struct Zoo {/struct Grounds {\n  std::optional<long> year;\n  double area = 2.5;\n};\n\nstruct Zoo : Grounds {/
/^  std::optional<int> year;/d
s/std::filesystem::path plan;/std::filesystem::path site HPVM_WAS(plan);/
s/\([.>]\)plan\b/\1site/g

# Containers
s/std::vector<std::unique_ptr<Animal>> animals/std::deque<std::shared_ptr<Animal>> animals/
s/std::map<std::string, std::vector<double>> weights/std::map<std::string, std::list<float>> weights/
s/std::multiset<int> ages/std::multiset<long> ages/
s/std::unordered_multimap<short,/std::unordered_multimap<int,/
s/std::unordered_set<double> prices/std::unordered_set<float> prices/
s/std::forward_list<int> queue/std::deque<short> queue/
s/std::variant<bool, std::string, std::vector<int>>/std::variant<bool, std::string, std::vector<int>, double>/
