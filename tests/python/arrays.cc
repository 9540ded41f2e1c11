// Writes the snapshots of test_arrays.py into the current folder. With an argument it publishes
// one.
#include "check.hpp"

#include <absl/container/inlined_vector.h>
#include <fcntl.h>

#include <Eigen/Dense>
#include <Eigen/Sparse>
#include <armadillo>
#include <bitset>
#include <boost/circular_buffer.hpp>
#include <boost/container/flat_map.hpp>
#include <boost/container/small_vector.hpp>
#include <boost/optional.hpp>
#include <boost/variant.hpp>
#include <complex>
#include <hpvm_dclib/adapters/abseil.hpp>
#include <map>
#include <nlohmann/json.hpp>
#include <opencv2/core.hpp>
#include <optional>
#include <set>
#include <tuple>
#include <variant>

enum class Mode : signed char { off = -1, idle = 0, on = 1 };

// NumPy's own scalars have attributes of these names.
struct Particle {
  Eigen::Vector3f position;
  double size;
  short data[2][2];
  Mode mode;
  char name[6];
};

struct Pose {
  Eigen::Matrix2d turn;
};

struct Cell {
  int x, y;
  bool operator<(const Cell& other) const { return std::tie(x, y) < std::tie(other.x, other.y); }
};

struct Marked : Cell {
  int mark;
};

struct Shape {
  virtual ~Shape() = default;
  int id = 1;
};

struct Disc : Shape {
  float radius = 2.5F;
};

struct Tree {
  int value;
  std::vector<Tree> children;
};

struct Matrices {
  Eigen::MatrixXd dense{{1, 2, 3}, {4, 5, 6}};
  Eigen::Matrix<float, 2, 3, Eigen::RowMajor> by_rows{{1, 2, 3}, {4, 5, 6}};
  Eigen::Matrix<int, -1, 2, 0, 4, 2> bounded{{1, 2}, {3, 4}, {5, 6}};
  Eigen::ArrayXi column{{7, 8}};
  Eigen::MatrixXcf complex{{{1, 2}, {3, 4}}};
  Eigen::MatrixXf empty{0, 3};
  Eigen::Isometry3d pose{Eigen::Translation3d(1, 2, 3)};
  Eigen::Quaterniond turn{1, 0, 0, 0};
  Eigen::SparseMatrix<double> loose{3, 4};
  Eigen::SparseMatrix<float, Eigen::RowMajor> sparse;
  std::vector<Eigen::Vector2d> points{{1, 2}, {3, 4}};
  std::vector<Eigen::Matrix2f> squares{Eigen::Matrix2f{{1, 2}, {3, 4}}};
  arma::mat small{{1, 2, 3}, {4, 5, 6}};
  arma::vec large = arma::regspace(0, 99);
  arma::fmat::fixed<5, 5> fixed{arma::fill::eye};
  cv::Mat image = cv::Mat::zeros(4, 5, CV_8UC3);
  cv::Mat region = image(cv::Rect(1, 2, 3, 2));
  cv::Mat_<float> depth = cv::Mat_<float>(2, 2, 1.5F);
  cv::Mat none;
};

// As ROS 2's generator declares them for C.
// NOLINTBEGIN(bugprone-reserved-identifier)
struct rosidl_runtime_c__String {
  char* data;
  std::size_t size, capacity;
};

struct rosidl_runtime_c__String__Sequence {
  rosidl_runtime_c__String* data;
  std::size_t size, capacity;
};
// NOLINTEND(bugprone-reserved-identifier)

char hello[] = "hello";
rosidl_runtime_c__String words[] = {{hello, 5, 6}, {nullptr, 0, 0}};

struct Route : std::vector<int> {};

// Nothing in it is a container, which would tell the standard library.
struct Tuples {
  std::tuple<char, double, int> mixed{1, 2, 3};
  std::tuple<int, int> alike{4, 5};
};

struct Others {
  rosidl_runtime_c__String__Sequence ros{words, 2, 2};
  Route route{{8, 9}};
  boost::container::small_vector<int, 2> few{1, 2}, many{3, 4, 5};
  boost::container::flat_map<int, std::string> flat{{6, "six"}};
  boost::circular_buffer<int> ring = boost::circular_buffer<int>(2);
  boost::optional<int> some = 4, none;
  boost::variant<int, std::string> either = "text";
  absl::InlinedVector<short, 2> inlined{7};
  absl::flat_hash_map<std::string, int> table{{"one", 1}};
  nlohmann::json settings = {{"rate", 30}, {"gains", {0.5, true, nullptr, "x"}}};
};

struct World {
  Matrices matrices;
  Others others;
  std::vector<Particle> particles{{{1, 2, 3}, 0.5, {{1, 2}, {3, 4}}, Mode::off, "first"},
                                  {{4, 5, 6}, 1.5, {}, Mode::on, "b"}};
  Particle* best = &particles[1];
  Particle* end = particles.data() + particles.size();
  Cell* row = hpvm_new_arr<Cell>(3);
  std::vector<Pose> poses{{Eigen::Matrix2d{{1, 2}, {3, 4}}}};
  std::vector<Mode> modes{Mode::on, static_cast<Mode>(5)};
  std::vector<std::complex<double>> waves{{1, -1}};
  std::vector<std::array<int, 3>> triangles{{0, 1, 2}, {2, 1, 3}};
  std::vector<std::optional<int>> gaps{1, std::nullopt};
  std::vector<std::shared_ptr<Shape>> shapes{std::make_shared<Disc>(), nullptr};
  std::vector<std::variant<std::monostate, Cell, Marked>> orders{{}, Cell{1, 2}};
  std::bitset<70> bits{5};
  Mode packed : 3;
  std::map<Cell, std::string> by_cell{{{1, 2}, "here"}};
  std::map<Mode, int> by_mode{{Mode::off, 3}};
  std::map<const Particle*, int> by_address{{best, 9}};
  std::multimap<int, char> repeated{{1, 'a'}, {1, 'b'}, {2, 'c'}};
  std::multiset<int> bag{1, 1};
  Marked marked{{1, 2}, 3};
  Cell* its_base = &marked;
  Tree tree{1, {{2, {}}, {3, {{4, {}}}}}};
  World* self = this;
};

int main(int argc, char**) {
  World world{};
  world.packed = Mode::off;
  world.row[2] = {5, 6};
  Matrices& matrices = world.matrices;
  matrices.loose.reserve(Eigen::VectorXi::Constant(4, 2));
  matrices.loose.insert(2, 1) = 5;
  matrices.loose.insert(0, 3) = 7;
  matrices.sparse = matrices.loose.cast<float>();
  matrices.region.at<cv::Vec3b>(1, 2) = {1, 2, 3};
  for (const int value : {13, 14, 15}) {
    world.others.ring.push_back(value);
  }
  if (argc > 1) {
    auto publisher = test::ok(hpvm::Publisher<World>::open("world"));
    test::ok(publisher.wait_for_subscribers(1, std::chrono::seconds(60)));
    test::ok(publisher.publish(&world));
    return 0;
  }
  test::ok(hpvm::save(hpvm_do_snapshot(&world), "world.snap"));

  const Tuples tuples;
  test::ok(hpvm::save(hpvm_do_snapshot(&tuples), "tuples.snap"));

  const std::vector<double> large(1 << 25, 0.5);
  test::ok(hpvm::save(hpvm_do_snapshot(&large), "large.snap"));

  const int stream = open("several.snap", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  for (const bool compress : {false, true, false}) {
    const Cell cell{compress ? 1 : 0, 2};
    const auto snapshot = hpvm_do_snapshot(&cell);
    test::ok(compress ? hpvm::send_compressed(stream, snapshot) : hpvm::send(stream, snapshot));
  }
}
