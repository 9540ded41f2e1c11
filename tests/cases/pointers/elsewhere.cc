// A pointer to a class that this file only declares is followed, since another file defines it.
// with: elsewhere.part.cc
#include "elsewhere.hpp"

#include "round_trip.hpp"

Scene* make() {
  auto* own = new Scene();
  own->second.add("left", &own->first);
  own->texture = own->same_texture = make_texture();
  own->alias = own->texture.get();
  own->shape = make_square();
  own->weight = own->second.weight();
  return own;
}

void verify(const Scene& own) {
  CHECK(own.second.parent_of("left") == &own.first && own.weight == own.second.weight());
  CHECK(own.texture == own.same_texture && own.alias == own.texture.get() && *own.weight == 2);
  CHECK(size_of(*own.texture) == 9 && own.texture.use_count() == 2 && sides_of(*own.shape) == 4);
}

int main() {
  test::round_trip<Scene>(make, verify, [](Scene& own) {
    own.first.add(std::string(40, 'l'), nullptr);
    own.texture.reset();
  });
  test::here([] {
    const std::unique_ptr<Scene> own(make());
    const auto theirs = snapshot_with_definitions(*own);
    CHECK(theirs.buf->detail.fingerprint == test::strict_snapshot(*own).buf->detail.fingerprint);
    verify(*test::ok(hpvm::open<Scene>(theirs.buf, theirs.buf->total_size())));
    CHECK(test::is_refused(*own, "Scene.alias", test::adding(*own, own->alias, 0, 8L)));
  });
}
