// nlohmann's JSON values are used in place, with no include.
// library: json
// library: newest-json
// needs --compiler
#include <nlohmann/json.hpp>

#include "round_trip.hpp"

using nlohmann::json;

const char* const document = R"({"zoom": 2.5, "cameras": ["the camera on the left of the robot",
  {"id": -3, "on": true, "mask": null, "frames": 18446744073709551615}, [], {}]})";

struct Settings {
  json sorted, bytes, nothing;
  nlohmann::ordered_json ordered;
  const json* camera;
};

Settings* make() {
  auto* own = new Settings{json::parse(document), json::binary({1, 2, 3}, 7), nullptr,
                           nlohmann::ordered_json::parse(document), nullptr};
  own->camera = &own->sorted["cameras"][1];
  return own;
}

void verify(const Settings& own) {
  CHECK(own.sorted == json::parse(document) && own.nothing.is_null());
  CHECK(own.ordered.dump() == nlohmann::ordered_json::parse(document).dump());
  CHECK(own.bytes == json::binary({1, 2, 3}, 7) && own.camera == &own.sorted.at("cameras").at(1));
}

void change(Settings& own) {
  for (int i = 0; i < 30; ++i) {
    own.sorted["cameras"].push_back(own.ordered.dump());
    own.ordered[std::to_string(i)] = {i, "text"};
    own.bytes.get_binary().push_back(0);
  }
  own.sorted.erase("zoom");
  own.nothing["now"] = 1;
  CHECK(own.sorted["cameras"].size() == 34 && own.ordered.size() == 32);
}

void depth_is_no_limit() {
  const std::size_t depth = 100000;
  const json deep = json::parse(std::string(depth, '[') + std::string(depth, ']'));
  const std::unique_ptr<json> copy(test::ok(hpvm::restore(test::strict_snapshot(deep))));
  std::size_t found = 1;
  for (const json* inner = copy.get(); !inner->empty(); inner = &inner->front()) {
    ++found;
  }
  CHECK(found == depth);
}

int main() {
  test::round_trip<Settings>(make, verify, change);
  test::here(depth_is_no_limit);
  test::here([] {
    const std::unique_ptr<Settings> own(make());
    CHECK(test::is_refused(*own, "Settings.nothing", test::adding(*own, own->nothing, 0, char{3})));
    CHECK(test::is_refused(*own, "Settings.bytes", test::adding(*own, own->bytes, 0, char{2})));
    const auto snapshot = test::strict_snapshot(*own);
    snapshot.view()->sorted.at("zoom") = 4;
    test::ok(hpvm::write_back(snapshot, own.get()));
    CHECK(own->sorted.at("zoom").is_number_integer() && own->sorted.at("zoom") == 4);
  });
}
