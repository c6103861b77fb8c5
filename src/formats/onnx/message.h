#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/index.h"

namespace tercel::onnx {

/// A protobuf message whose fields are read in place, by number. A field that is absent reads as
/// zero or empty. Bytes that are not a message, and fields of the wrong wire type, are errors.
class Message {
 public:
  explicit Message(std::string_view bytes);

  bool has(int number) const;
  bool empty() const { return fields_.empty(); }

  Index integer(int number) const;
  std::string string(int number) const { return std::string(bytes(number)); }
  std::string_view bytes(int number) const;
  Message message(int number) const { return Message(bytes(number)); }

  // Repeated fields, packed or not.
  std::vector<Index> integers(int number) const;
  std::vector<std::string> strings(int number) const;
  std::vector<Message> messages(int number) const;

  /// The runs of little-endian bytes that make up a repeated float or double.
  std::vector<std::string_view> runs(int number) const;

 private:
  struct Field {
    int number = 0;
    bool is_varint = false;
    std::uint64_t varint = 0;
    std::string_view bytes;
  };

  std::vector<Field> fields_;
};

}  // namespace tercel::onnx
