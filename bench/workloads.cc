#include "workloads.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "estimator_fields.hpp"

namespace bench {
namespace {

std::string make_text(std::mt19937_64& random) {
  const std::uint64_t number = random();
  return std::string(8 + number % 33, static_cast<char>('a' + number / 64 % 26));
}

// Spheres and boxes, which share a thousand materials.
std::vector<std::shared_ptr<Shape>> make_shapes(std::size_t count) {
  std::mt19937_64 random(5);
  const auto number = [&] { return std::uniform_real_distribution<double>()(random); };
  const auto point = [&] { return Point{number(), number(), number()}; };
  std::vector<std::shared_ptr<Material>> materials(1000);
  for (auto& material : materials) {
    if (random() % 2 == 0) {
      material = std::make_shared<Matte>();
    } else {
      const auto metal = std::make_shared<Metal>();
      metal->roughness = number();
      material = metal;
    }
    material->colour = point();
  }
  std::vector<std::shared_ptr<Shape>> shapes(count);
  for (auto& shape : shapes) {
    const auto& material = materials[random() % materials.size()];
    if (random() % 2 == 0) {
      const auto sphere = std::make_shared<Sphere>();
      sphere->centre = point();
      sphere->radius = number();
      sphere->material = material;
      shape = sphere;
    } else {
      const auto box = std::make_shared<Box>();
      box->low = point();
      box->high = point();
      box->material = material;
      shape = box;
    }
  }
  return shapes;
}

}  // namespace

std::unique_ptr<Scene> make_scene(std::size_t scale) {
  return std::make_unique<Scene>(Scene{make_shapes(200000 * scale)});
}

// A balanced tree of groups, whose leaves are half of its nodes.
std::unique_ptr<Scene> make_hierarchy(std::size_t scale) {
  std::vector<std::shared_ptr<Shape>> shapes = make_shapes(50000 * scale);
  for (std::size_t next = 0; next + 1 < shapes.size(); next += 2) {
    const auto group = std::make_shared<Group>();
    group->left = shapes[next];
    group->right = shapes[next + 1];
    shapes.push_back(group);
  }
  return std::make_unique<Scene>(Scene{{shapes.back()}});
}

// Each vertex has five edges, to any others.
template <class T>
std::unique_ptr<T> make_graph(std::size_t scale) {
  auto graph = std::make_unique<T>();
  auto& vertices = graph->vertices;
  vertices.resize(200000 * scale);
  for (auto& owner : vertices) {
    create(owner);
  }
  std::mt19937_64 random(3);
  for (std::size_t index = 0; index < vertices.size(); ++index) {
    auto& vertex = *address_of(vertices[index]);
    vertex.id = static_cast<std::uint32_t>(index);
    vertex.edges.resize(5);
    for (auto& edge : vertex.edges) {
      auto& target = vertices[random() % vertices.size()];
      if constexpr (std::is_same_v<T, SharedGraph>) {
        edge = target;
      } else {
        edge = address_of(target);
      }
    }
  }
  return graph;
}
template std::unique_ptr<SharedGraph> make_graph(std::size_t scale);
template std::unique_ptr<Graph> make_graph(std::size_t scale);
template std::unique_ptr<GraphInVector> make_graph(std::size_t scale);
template std::unique_ptr<GraphInDeque> make_graph(std::size_t scale);
template std::unique_ptr<GraphOfUnique> make_graph(std::size_t scale);

std::unique_ptr<Records> make_records(std::size_t scale) {
  std::mt19937_64 random(1);
  auto all = std::make_unique<Records>();
  all->records.resize(200000 * scale);
  for (Record& record : all->records) {
    record.id = random();
    record.name = make_text(random);
    record.values.assign(random() % 17, static_cast<float>(record.id % 1000));
  }
  return all;
}

// A complete binary tree whose nodes lie in memory in shuffled order.
std::unique_ptr<Tree> make_tree(std::size_t scale) {
  std::vector<std::unique_ptr<Tree>> nodes(1000000 * scale);
  std::generate(nodes.begin(), nodes.end(), [] { return std::make_unique<Tree>(); });
  std::shuffle(nodes.begin(), nodes.end(), std::mt19937_64(2));
  for (std::size_t index = nodes.size() - 1; index > 0; --index) {
    Tree& parent = *nodes[(index - 1) / 2];
    nodes[index]->value = index;
    (index % 2 == 1 ? parent.left : parent.right) = std::move(nodes[index]);
  }
  return std::move(nodes[0]);
}

std::unique_ptr<Map> make_map(std::size_t scale) {
  std::mt19937_64 random(4);
  auto map = std::make_unique<Map>();
  for (std::size_t index = 0; index < 200000 * scale; ++index) {
    map->entries.emplace(key_number(index), make_text(random));
  }
  return map;
}

// 8 + 40 + 96 + 56 bytes.
std::unique_ptr<Small> make_small(std::size_t scale) {
  return std::make_unique<Small>(Small{7, std::string(40 * scale, 'n'),
                                       std::vector<float>(24 * scale, 1.5F),
                                       std::vector<std::uint32_t>(14 * scale, 9)});
}

std::unique_ptr<Dense> make_dense(std::size_t scale) {
  auto dense = std::make_unique<Dense>();
  dense->matrices.resize(64 * scale);
  for (Eigen::MatrixXd& matrix : dense->matrices) {
    matrix.setRandom(256, 256);
  }
  return dense;
}

std::unique_ptr<State> make_estimator(std::size_t scale) {
  std::mt19937_64 random(6);
  auto state = std::make_unique<State>();
  state->camera = std::make_shared<Camera>(Camera{"the left fisheye", Eigen::VectorXd::Random(8)});
  for (std::size_t frame = 0; frame < 30 * scale; ++frame) {
    auto* pose = new Pose(state->camera);
    pose->update(Eigen::VectorXd::Random(6));
    state->variables.push_back(pose);
    state->clones[0.1 * static_cast<double>(frame)] = pose;
    for (int landmark = 0; landmark < 10; ++landmark) {
      state->variables.push_back(new Landmark(state->variables.size(), pose));
      state->variables.back()->update(Eigen::VectorXd::Random(3));
    }
  }
  for (std::size_t feature = 0; feature < 1000 * scale; ++feature) {
    state->tracks[feature].resize(1 + random() % 20);
    for (Eigen::VectorXf& sighting : state->tracks[feature]) {
      sighting.setRandom(2);
    }
  }
  // The number of its coefficients grows with the scale.
  const auto side = static_cast<Eigen::Index>(200 * std::sqrt(static_cast<double>(scale)));
  const Eigen::MatrixXd noise = Eigen::MatrixXd::Random(side, side);
  state->covariance.compute(noise + 1000 * Eigen::MatrixXd::Identity(side, side));
  return state;
}

Digest digest(const State& state) {
  Digest all = mix_all(mix_all(0, state.camera->model), state.camera->intrinsics);
  for (const Variable* variable : state.variables) {
    all = mix_all(mix_all(all, variable->value()), variable->*field(FirstEstimate()));
    if (const auto* landmark = dynamic_cast<const Landmark*>(variable)) {
      all = mix_all(all + landmark->*field(Feature()), (landmark->*field(Anchor()))->value());
    }
  }
  for (const auto& [time, pose] : state.clones) {
    all = mix_all(mix(all, &time, 1), pose->value()) + (pose->camera() == state.camera ? 1 : 0);
  }
  for (const auto& [feature, sightings] : state.tracks) {
    Digest track = feature;
    for (const Eigen::VectorXf& sighting : sightings) {
      track = mix_all(track, sighting);
    }
    all += track;
  }
  return mix_all(all, state.covariance.matrixLLT());
}

void change(Scene& scene) {
  for (const auto& shape : scene.shapes) {
    shape->move(1);
  }
}

void change(Records& records) {
  for (Record& record : records.records) {
    ++record.id;
  }
}

void change(Tree& tree) {
  tree.value = ~tree.value;
  for (Tree* child : {tree.left.get(), tree.right.get()}) {
    if (child != nullptr) {
      change(*child);
    }
  }
}

void change(Map& map) {
  for (auto& entry : map.entries) {
    entry.second.front() = '-';
  }
}

void change(Small& small) { ++small.id; }

void change(Dense& dense) {
  for (Eigen::MatrixXd& matrix : dense.matrices) {
    matrix *= 2;
  }
}

void change(State& state) {
  for (Variable* variable : state.variables) {
    variable->update(Eigen::VectorXd::Ones(variable->value().rows()));
  }
}

}  // namespace bench
