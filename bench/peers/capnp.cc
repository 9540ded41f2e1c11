// Cap'n Proto, in one preallocated segment, read in place with no limits.
#include <capnp/message.h>

#include <string_view>

#include "../trip.hpp"
#include "schema.capnp.h"
#include "sorted.hpp"

namespace bench {
namespace {

template <class Range>
capnp::Data::Reader data_of(const Range& range) {
  return {reinterpret_cast<const kj::byte*>(range.data()),
          static_cast<std::size_t>(range.size()) * sizeof *range.data()};
}
capnp::Text::Reader text_of(const std::string& text) { return {text.data(), text.size()}; }

template <class Blob>
std::string_view bytes_of(Blob blob) {
  return {reinterpret_cast<const char*>(blob.begin()), blob.size()};
}

template <class Range>
unsigned count(const Range& range) {
  return static_cast<unsigned>(range.size());
}

// Calls `build` with each item and its place in the list.
template <class List, class Items, class Build>
void fill(List list, const Items& items, Build build) {
  for (unsigned i = 0; i < count(items); ++i) {
    build(list[i], items[i]);
  }
}

template <class T>
struct Schema;

template <>
struct Schema<Dense> {
  using Root = proto::Dense;
  static void build(Root::Builder out, const Dense& dense) {
    fill(out.initMatrices(count(dense.matrices)), dense.matrices, [](auto to, const auto& matrix) {
      to.setRows(static_cast<std::uint32_t>(matrix.rows()));
      to.setNumbers(data_of(matrix));
    });
  }
  static Digest digest(Root::Reader dense) {
    Digest all = 0;
    for (const auto matrix : dense.getMatrices()) {
      all = mix_all(all + matrix.getRows(), bytes_of(matrix.getNumbers()));
    }
    return all;
  }
};

template <>
struct Schema<Records> {
  using Root = proto::Records;
  static void build(Root::Builder out, const Records& all) {
    fill(out.initRecords(count(all.records)), all.records, [](auto to, const Record& record) {
      to.setId(record.id);
      to.setName(text_of(record.name));
      to.setValues(data_of(record.values));
    });
  }
  static Digest digest(Root::Reader records) {
    Digest all = 0;
    for (const auto record : records.getRecords()) {
      all = mix_all(mix_all(all + record.getId(), bytes_of(record.getName())),
                    bytes_of(record.getValues()));
    }
    return all;
  }
};

template <>
struct Schema<Tree> {
  using Root = proto::Tree;
  static void build(Root::Builder out, const Tree& tree) {
    out.setValue(tree.value);
    if (tree.left) {
      build(out.initLeft(), *tree.left);
    }
    if (tree.right) {
      build(out.initRight(), *tree.right);
    }
  }
  static Digest digest(Root::Reader tree) {
    const Digest left = tree.hasLeft() ? digest(tree.getLeft()) : 1;
    return of_node(tree.getValue(), left, tree.hasRight() ? digest(tree.getRight()) : 2);
  }
};

template <>
struct Schema<Graph> {
  using Root = proto::Graph;
  static void build(Root::Builder out, const Graph& graph) {
    fill(out.initVertices(count(graph.vertices)), graph.vertices,
         [](auto to, const Vertex* vertex) {
           to.setId(vertex->id);
           auto edges = to.initEdges(count(vertex->edges));
           for (unsigned i = 0; i < edges.size(); ++i) {
             edges.set(i, vertex->edges[i]->id);
           }
         });
  }
  static Digest digest(Root::Reader graph) {
    Digest all = 0;
    const auto vertices = graph.getVertices();
    for (const auto vertex : vertices) {
      all = mix(all, vertex.getId());
      for (const std::uint32_t edge : vertex.getEdges()) {
        all = mix(all, vertices[edge].getId());
      }
    }
    return all;
  }
};

template <>
struct Schema<Map> {
  using Root = proto::Map;
  static void build(Root::Builder out, const Map& map) {
    fill(out.initEntries(count(map.entries)), sorted(map), [](auto to, const auto& entry) {
      to.setKey(entry.first);
      to.setText(text_of(*entry.second));
    });
  }
  static Digest digest(Root::Reader map) {
    const auto entries = map.getEntries();
    return digest_of_sorted(
        entries.size(), [&](unsigned i) { return entries[i].getKey(); },
        [&](unsigned i) { return bytes_of(entries[i].getText()); });
  }
};

template <>
struct Schema<Small> {
  using Root = proto::Small;
  static void build(Root::Builder out, const Small& small) {
    out.setId(small.id);
    out.setName(text_of(small.name));
    out.setValues(data_of(small.values));
    out.setTags(data_of(small.tags));
  }
  static Digest digest(Root::Reader small) {
    const Digest start = mix_all(small.getId(), bytes_of(small.getName()));
    return mix_all(mix_all(start, bytes_of(small.getValues())), bytes_of(small.getTags()));
  }
};

// It checks a pointer only when that is followed, so it has no trip that validates.
struct Capnp {
  template <class T>
  static void add_trips(const T& original, Trips& trips) {
    using Root = typename Schema<T>::Root;
    const auto words = std::make_shared<std::vector<std::uint64_t>>(room / sizeof(capnp::word));
    add_trip(trips, Library::capnp, Measure::usable, [&original, words](Reading* reading) {
      // Its destructor zeroes the segment again, which the next builder needs.
      capnp::MallocMessageBuilder out(
          kj::arrayPtr(reinterpret_cast<capnp::word*>(words->data()), words->size()));
      Schema<T>::build(out.initRoot<Root>(), original);
      const auto segments = out.getSegmentsForOutput();
      capnp::SegmentArrayMessageReader in(segments, {~std::uint64_t{0}, 1 << 30});
      const auto root = in.getRoot<Root>();
      check_copy(reading, segments[0].asBytes().size(), [&] { return Schema<T>::digest(root); });
    });
  }
};

const bool is_entered = enter_peer<Capnp>();

}  // namespace
}  // namespace bench
