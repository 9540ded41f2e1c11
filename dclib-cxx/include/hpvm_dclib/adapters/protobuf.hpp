// A protobuf message is stored in its wire format, unknown fields included.
#ifndef HPVM_DCLIB_ADAPTERS_PROTOBUF_HPP
#define HPVM_DCLIB_ADAPTERS_PROTOBUF_HPP

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message_lite.h>

#include <optional>
#include <string>
#include <type_traits>

#include "../stored_as.hpp"

namespace hpvm {

template <class T>
struct stored_as<T, std::enable_if_t<std::is_base_of_v<google::protobuf::MessageLite, T>>> {
  using type = std::conditional_t<std::is_default_constructible_v<T>, std::string, void>;

  static std::optional<std::string> store(const T& message) {
    std::string bytes;
    {
      google::protobuf::io::StringOutputStream stream(&bytes);
      google::protobuf::io::CodedOutputStream coded(&stream);
      // Equal messages then give equal snapshots, also with maps.
      coded.SetSerializationDeterministic(true);
      if (!message.SerializePartialToCodedStream(&coded)) {
        return std::nullopt;
      }
    }
    return bytes;
  }

  static auto rebuild(const std::string& bytes) {
    std::optional<T> message(std::in_place);
    if (!message->ParsePartialFromString(bytes)) {
      message.reset();
    }
    return message;
  }
};

}  // namespace hpvm

#endif
