// Writes the snapshots that tests/inspect.rs looks at into the current folder.
#include <Eigen/Core>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <forward_list>
#include <hpvm_dclib.hpp>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <valarray>
#include <variant>
#include <vector>

enum class Colour : short { red = -2, green = 7 };

struct Numbers {
  bool yes = true;
  signed char small = -3;
  unsigned low : 3;
  int high : 7;
  unsigned long large = std::numeric_limits<unsigned long>::max();
  float tenth = 0.1F;
  double nan = std::numeric_limits<double>::quiet_NaN();
  double infinite = -std::numeric_limits<double>::infinity();
  long double extended = -2.5L;
  Colour colour = Colour::red;
};

struct Texts {
  std::string brief = "short";
  std::string lengthy = "a text that is too long to lie in its string";
  std::string hostile = "\"\\\n\x1b[2J\u009b";
  std::string binary = "a\xff";
  std::wstring wide = L"gr\u00fc\u00df";
  std::u16string utf16 = u"a smile that takes two units: \U0001F600";
  char array[8] = "abc";
  char not_text[3] = {1, 2, 3};
  const char* literal = "literal";
  char* block = hpvm_strdup("on the heap");
  std::string_view view = std::string_view(lengthy).substr(2, 4);
  std::filesystem::path path = "/a folder with a long name/file";
};

struct Vertex {
  float x, y;
};

struct Containers {
  std::vector<Vertex> vertices = {{1, 2}, {3, 4}};
  std::vector<int> hundred;
  std::vector<std::vector<int>> nested = {{1}, {}, {2, 3}};
  std::vector<bool> bits = {true, false, true};
  std::deque<long> deque;
  std::list<int> list = {3, 1, 2};
  std::forward_list<int> forward = {5, 4};
  std::set<std::pair<int, int>> set = {{2, 1}, {1, 2}};
  std::map<std::string, int> map = {{"b", 2}, {"a", 1}};
  std::unordered_map<int, std::string> hashed = {{7, "seven"}};
  std::array<short, 2> array = {8, 9};
  std::tuple<int, std::string, bool> tuple = {1, "two", true};
  std::optional<int> some = 4, none;
  std::variant<int, std::string> variant = "second";
  std::atomic<int> atomic = 6;
  std::valarray<int> valarray = {1, 2};
  std::mutex mutex;
  Eigen::MatrixXd matrix{{1, 2, 3}, {4, 5, 6}};
  Eigen::Vector3f fixed{7, 8, 9};
};

struct Named {
  virtual ~Named() = default;
  int id = 1;
};
struct Shape {
  virtual ~Shape() = default;
  int id = 2;
};
struct Circle : Named, Shape {
  double radius = 1.5;
};

struct Node {
  int id;
  Node* next;
};

struct Arena {
  alignas(Node) unsigned char room[sizeof(Node)];
};

struct Pointers {
  Node* null = nullptr;
  Node* ring = nullptr;
  std::unique_ptr<Vertex> unique = std::make_unique<Vertex>(Vertex{5, 6});
  std::shared_ptr<Vertex> shared = std::make_shared<Vertex>(Vertex{7, 8});
  std::shared_ptr<Vertex> again = shared;
  std::weak_ptr<Vertex> weak = shared, expired;
  std::unique_ptr<Shape> shape = std::make_unique<Circle>();
  Shape* same_shape = shape.get();
  Vertex* element = nullptr;
  int* number = nullptr;
  std::list<int>* list = nullptr;
  std::list<int>::iterator iterator;
  short* untyped = static_cast<short*>(hpvm_calloc(3, sizeof(short)));
  int* middle = hpvm_new_arr<int>(3) + 1;
  Arena* arena = hpvm_new<Arena>();
  Node* in_arena = ::new (arena->room) Node{9, nullptr};
};

struct Packet {
  int count;
  short items[] HPVM_COUNT(count);
};

struct Annotated {
  int count = 2;
  float* counted HPVM_COUNT(count) = nullptr;
  int partial[4] HPVM_COUNT(count) = {1, 2, 3, 4};
  int tag = 1;
  union {
    long integer HPVM_WHEN(tag == 0);
    const char* text HPVM_WHEN(tag == 1) HPVM_STRING = "active";
  };
  union {
    unsigned bits = 0x3f800000;
    float real;
  } plain;
  Packet* packet = static_cast<Packet*>(hpvm_calloc(1, sizeof(Packet) + 2 * sizeof(short)));
};

struct Kinds {
  Numbers numbers{};
  Texts texts;
  Containers containers;
  Pointers pointers;
  Annotated annotated;
};

template <class Source>
static void save(const Source& snapshot, const char* name) {
  if (!hpvm::save(snapshot, name)) {
    std::abort();
  }
}

static void dump(const HpvmBuf* buf, const char* name) {
  std::FILE* file = std::fopen(name, "wb");
  if (file == nullptr || std::fwrite(buf, buf->total_size(), 1, file) != 1) {
    std::abort();
  }
  std::fclose(file);
}

static void write_kinds() {
  Kinds kinds;
  auto& [numbers, texts, containers, pointers, annotated] = kinds;
  numbers.low = 5;
  numbers.high = -9;
  for (int i = 0; i < 100; ++i) {
    containers.hundred.push_back(i);
  }
  for (long i = 0; i < 600; ++i) {
    containers.deque.push_front(i);
  }
  pointers.ring = hpvm_new<Node>(Node{1, nullptr});
  pointers.ring->next = hpvm_new<Node>(Node{2, pointers.ring});
  pointers.element = &containers.vertices[1];
  pointers.number = &containers.hundred[42];
  pointers.list = &containers.list;
  pointers.iterator = containers.list.begin();
  pointers.untyped[2] = 11;
  for (int i = 0; i < 3; ++i) {
    pointers.middle[i - 1] = i;
  }
  float counted[] = {0.5, 1.5};
  annotated.counted = counted;
  annotated.packet->count = 2;
  annotated.packet->items[1] = 12;

  const auto snapshot = hpvm_do_snapshot(&kinds);
  save(snapshot, "kinds.snap");
  dump(snapshot.buf, "kinds.dump");
  const auto view = snapshot.view();
  dump(view.buf(), "in_use.dump");
}

static void write_chain(int length) {
  Node* first = nullptr;
  for (int id = length; id > 0; --id) {
    first = hpvm_new<Node>(Node{id, first});
  }
  save(hpvm_do_snapshot(first), "chain.snap");
}

struct Cell {
  char tag;
  int* value;
};

struct Pool {
  int** field;
  char* bytes;
  Cell* cells;
};

// The pointers disagree on the block's type, and none leads to its last cell.
static void write_pool() {
  auto* cells = static_cast<Cell*>(hpvm_calloc(3, sizeof(Cell)));
  cells[1].value = hpvm_new<int>(1);
  cells[2].value = hpvm_new<int>(2);
  Pool pool{&cells[1].value, &cells[0].tag, cells};
  save(hpvm_do_snapshot(&pool), "pool.snap");
}

int main() {
  write_kinds();
  write_chain(1000000);
  write_pool();

  Node outside{2, nullptr};
  Node inside{1, &outside};
  dump(hpvm_do_snapshot(&inside).buf, "untracked.dump");

  // Such a bool is what an uninitialized one may be.
  std::array<bool, 1> flag{};
  *reinterpret_cast<unsigned char*>(flag.data()) = 7;
  save(hpvm_do_snapshot(&flag), "doubtful.snap");

  Circle circle;
  save(hpvm_do_snapshot(static_cast<Shape*>(&circle)), "base.snap");
}
