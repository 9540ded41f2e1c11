#ifndef LINKING_SHARED_HPP
#define LINKING_SHARED_HPP

#include "containers.hpp"

struct Document {
  Vector<String> lines;
  Document* next;
};

struct Buffer {
  const char* bytes;
  int size;
};
template <>
struct has_custom_behavior<Buffer> {
  static constexpr bool value = true;
};

struct Base {
  int id;
};

hpvm::Snapshot<Document> snapshot_elsewhere(const Document& document);
Document* allocate_elsewhere();
Base* derive_elsewhere();
int use_own_private_type();

#endif
