// FlatBuffers, with a builder that is used again.
#include <string_view>

#include "../trip.hpp"
#include "schema_generated.h"
#include "sorted.hpp"

namespace bench {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

// Builds each item and then the vector of them, whose list keeps its memory.
template <class Items, class Build>
auto vector_of(FlatBufferBuilder& out, const Items& items, Build build) {
  static std::vector<decltype(build(items[0]))> built;
  built.clear();
  for (const auto& item : items) {
    built.push_back(build(item));
  }
  return out.CreateVector(built);
}

auto build(FlatBufferBuilder& out, const Dense& dense) {
  return flat::CreateDense(
      out, vector_of(out, dense.matrices, [&](const auto& matrix) {
        const auto numbers =
            out.CreateVector(matrix.data(), static_cast<std::size_t>(matrix.size()));
        return flat::CreateMatrix(out, static_cast<std::uint32_t>(matrix.rows()), numbers);
      }));
}
Digest digest(const flat::Dense& dense) {
  Digest all = 0;
  for (const flat::Matrix* matrix : *dense.matrices()) {
    all = mix_all(all + matrix->rows(), *matrix->numbers());
  }
  return all;
}

auto build(FlatBufferBuilder& out, const Records& records) {
  return flat::CreateRecords(out, vector_of(out, records.records, [&](const Record& record) {
                               const auto name = out.CreateString(record.name);
                               return flat::CreateRecord(out, record.id, name,
                                                         out.CreateVector(record.values));
                             }));
}
Digest digest(const flat::Records& records) {
  Digest all = 0;
  for (const flat::Record* record : *records.records()) {
    all = mix_all(mix_all(all + record->id(), *record->name()), *record->values());
  }
  return all;
}

Offset<flat::Tree> build(FlatBufferBuilder& out, const Tree& tree) {
  const Offset<flat::Tree> right = tree.right ? build(out, *tree.right) : 0;
  const Offset<flat::Tree> left = tree.left ? build(out, *tree.left) : 0;
  return flat::CreateTree(out, tree.value, left, right);
}
Digest digest(const flat::Tree& tree) {
  const Digest left = tree.left() != nullptr ? digest(*tree.left()) : 1;
  return of_node(tree.value(), left, tree.right() != nullptr ? digest(*tree.right()) : 2);
}

auto build(FlatBufferBuilder& out, const Graph& graph) {
  return flat::CreateGraph(out, vector_of(out, graph.vertices, [&](const Vertex* vertex) {
                             std::uint32_t* ids = nullptr;
                             const auto edges =
                                 out.CreateUninitializedVector(vertex->edges.size(), &ids);
                             for (const Vertex* edge : vertex->edges) {
                               *ids++ = edge->id;
                             }
                             return flat::CreateVertex(out, vertex->id, edges);
                           }));
}
Digest digest(const flat::Graph& graph) {
  Digest all = 0;
  const auto& vertices = *graph.vertices();
  for (const flat::Vertex* vertex : vertices) {
    all = mix(all, vertex->id());
    for (const std::uint32_t edge : *vertex->edges()) {
      all = mix(all, vertices[edge]->id());
    }
  }
  return all;
}

auto build(FlatBufferBuilder& out, const Map& map) {
  const Sorted& entries = sorted(map);
  const auto texts =
      vector_of(out, entries, [&](const auto& entry) { return out.CreateString(*entry.second); });
  std::uint64_t* next = nullptr;
  const auto keys = out.CreateUninitializedVector(entries.size(), &next);
  for (const auto& entry : entries) {
    *next++ = entry.first;
  }
  return flat::CreateMap(out, keys, texts);
}
Digest digest(const flat::Map& map) {
  const auto& keys = *map.keys();
  const auto& texts = *map.texts();
  return digest_of_sorted(
      keys.size(), [&](std::uint32_t i) { return keys[i]; },
      [&](std::uint32_t i) { return texts[i]->string_view(); });
}

auto build(FlatBufferBuilder& out, const Small& small) {
  const auto name = out.CreateString(small.name);
  const auto values = out.CreateVector(small.values);
  return flat::CreateSmall(out, small.id, name, values, out.CreateVector(small.tags));
}
Digest digest(const flat::Small& small) {
  return mix_all(mix_all(mix_all(small.id(), *small.name()), *small.values()), *small.tags());
}

template <class Table>
Table table_of(Offset<Table>);

struct Flat {
  template <class T>
  static void add_trips(const T& original, Trips& trips) {
    const auto out = std::make_shared<FlatBufferBuilder>(room);
    using Root = decltype(table_of(build(*out, original)));
    for (const Measure measure : {Measure::usable, Measure::validated}) {
      add_trip(trips, Library::flatbuffers, measure, [&original, out, measure](Reading* reading) {
        out->Clear();
        out->Finish(build(*out, original));
        const std::uint8_t* bytes = out->GetBufferPointer();
        if (measure == Measure::validated) {
          flatbuffers::Verifier verifier(bytes, out->GetSize(), 64, 1U << 30);
          require(verifier.VerifyBuffer<Root>(nullptr), "FlatBuffers", "its verifier refuses");
        }
        const Root* root = flatbuffers::GetRoot<Root>(bytes);
        check_copy(reading, out->GetSize(), [&] { return digest(*root); });
      });
    }
  }
};

const bool is_entered = enter_peer<Flat>();

}  // namespace
}  // namespace bench
