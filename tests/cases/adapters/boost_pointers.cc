// Boost's smart pointers keep their sharing and their counts, with no include.
// library: boost
// library: newest-boost
#include <boost/enable_shared_from_this.hpp>
#include <boost/interprocess/offset_ptr.hpp>
#include <boost/intrusive_ptr.hpp>
#include <boost/make_shared.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <boost/weak_ptr.hpp>
#include <set>
#include <string>
#include <vector>

#include "round_trip.hpp"

struct Frame : boost::enable_shared_from_this<Frame> {
  std::vector<float> points;
  boost::shared_ptr<Frame> parent;
  std::vector<boost::weak_ptr<Frame>> children;
};

struct Shape {
  virtual ~Shape() = default;
  virtual int sides() const = 0;
};
struct Polygon : Shape {
  std::vector<int> corners{1, 2, 3};
  int sides() const override { return static_cast<int>(corners.size()); }
};

struct Texture : boost::intrusive_ref_counter<Texture> {
  std::string name = std::string(40, 'n');
};

struct Graph {
  std::vector<boost::shared_ptr<Frame>> frames;
  boost::shared_ptr<const Frame> none;
  boost::weak_ptr<Frame> expired;
  boost::shared_ptr<Shape> shape;
  boost::shared_ptr<std::vector<float>> alias;
  std::shared_ptr<int> standard, also_standard;
  boost::intrusive_ptr<Texture> texture, same_texture;
  int number = 3;
  boost::interprocess::offset_ptr<int> near, nowhere;
  std::vector<boost::interprocess::offset_ptr<const float>> far;
  boost::interprocess::offset_ptr<Frame> left_out HPVM_SKIP;
};

Graph* make() {
  static const boost::intrusive_ptr<Texture> outside(new Texture());
  auto* own = new Graph();
  own->frames = {boost::make_shared<Frame>(), boost::shared_ptr<Frame>(new Frame()),
                 boost::allocate_shared<Frame>(std::allocator<Frame>())};
  for (const std::size_t index : {1U, 2U}) {
    own->frames[index]->points.assign(index, 0.5F);
    own->frames[index]->parent = own->frames[0];
    own->frames[0]->children.emplace_back(own->frames[index]);
  }
  own->expired = boost::make_shared<Frame>();
  own->shape = boost::make_shared<Polygon>();
  own->alias = boost::shared_ptr<std::vector<float>>(own->frames[2], &own->frames[2]->points);
  own->standard = own->also_standard = std::make_shared<int>(7);
  own->texture = own->same_texture = outside;
  own->near = &own->number;
  own->far = {own->frames[2]->points.data() + 1, own->frames[1]->points.data()};
  own->left_out = own->frames[0].get();
  return own;
}

void verify(const Graph& own) {
  CHECK(own.frames[0].use_count() == 3 && own.frames[1].use_count() == 1);
  CHECK(own.frames[2]->parent == own.frames[0] && own.frames[2].use_count() == 2);
  CHECK(own.frames[0]->children[0].lock() == own.frames[1]);
  CHECK(own.frames[1]->shared_from_this() == own.frames[1]);
  CHECK(!own.none && own.expired.expired() && own.shape->sides() == 3);
  CHECK(own.alias.get() == &own.frames[2]->points && own.alias->size() == 2);
  CHECK(own.standard.use_count() == 2 && *own.also_standard == 7);
  CHECK(own.texture == own.same_texture && own.texture->name.size() == 40);
  CHECK(own.near.get() == &own.number && !own.nowhere && !own.left_out);
  CHECK(own.far[0].get() == &own.alias->back() && own.far[1].get() == own.frames[1]->points.data());
}

void change(Graph& own) {
  CHECK(own.texture->use_count() == 2);
  const boost::weak_ptr<Frame> first = own.frames[0];
  own.frames.clear();
  own.alias->resize(100);
  CHECK(first.use_count() == 1);
  own.alias.reset();
  CHECK(first.expired());
}

// It has no vtable, so only the control block knows that there is more.
struct Base {
  int id = 1;
};
struct Derived : Base {
  std::vector<int> more{2};
};

void a_sliced_object_is_copied_whole_or_reported() {
  const boost::shared_ptr<Base> all[] = {boost::make_shared<Derived>(),
                                         boost::shared_ptr<Base>(new Derived())};
  for (const auto& pointer : all) {
    const auto snapshot = hpvm::try_snapshot(&pointer, {hpvm::Untracked::error});
    CHECK(snapshot ? static_cast<const Derived&>(**snapshot->view()).more[0] == 2
                   : test::contains(snapshot.error().message(), "Derived"));
  }
}

using Frames = std::set<boost::shared_ptr<Frame>>;

int main() {
  test::round_trip<Graph>(make, verify, change);
  test::here(a_sliced_object_is_copied_whole_or_reported);
  test::here([] {
    const std::unique_ptr<Graph> own(make());
    CHECK(test::is_refused(*own, "Graph.shape", test::adding(*own, own->shape, 8, 8L)));
    CHECK(test::is_refused(*own, "Graph.near", test::adding(*own, own->near, 0, 1L << 40)));
    CHECK(test::is_refused(*own, "Graph.nowhere", test::adding(*own, own->nowhere, 0, -1L)));
    int outside = 0;
    own->near = &outside;
    CHECK(test::fails(hpvm::try_snapshot(own.get(), {hpvm::Untracked::error}),
                      hpvm::ErrorCode::untracked_pointer, "Graph.near"));
  });
  test::in_new_process<Frames>(
      [] {
        Frames frames;
        for (std::size_t count = 0; count < 50; ++count) {
          frames.insert(boost::make_shared<Frame>()).first->get()->points.resize(count % 7);
        }
        return test::strict_snapshot(frames);
      },
      [](const Frames& frames) {
        CHECK(frames.size() == 50);
        for (const auto& frame : frames) {
          CHECK(frames.count(frame) == 1);
        }
      },
      test::Bytes::vary);
}
