#include "formats/onnx/message.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "base/error.h"

namespace tercel::onnx {
namespace {

[[noreturn]] void fail_as_damaged() {
  fail("it is damaged, or not an ONNX model; export or download it again");
}

}  // namespace

Message::Message(std::string_view bytes) {
  using protozero::pbf_wire_type;
  protozero::pbf_reader reader(bytes.data(), bytes.size());
  try {
    while (reader.next()) {
      Field& field = fields_.emplace_back(Field{static_cast<int>(reader.tag())});
      if (reader.wire_type() == pbf_wire_type::varint) {
        field.is_varint = true;
        field.varint = reader.get_uint64();
      } else if (reader.wire_type() == pbf_wire_type::length_delimited) {
        const protozero::data_view view = reader.get_view();
        field.bytes = {view.data(), view.size()};
      } else {
        const char* start = reader.data().data();
        reader.skip();
        field.bytes = {start, reader.data().data()};
      }
    }
  } catch (const protozero::end_of_buffer_exception&) {
    fail("it ends too early: it is truncated, or not an ONNX model; download or copy it again");
  } catch (const protozero::exception&) {
    fail_as_damaged();
  }
}

bool Message::has(int number) const {
  return std::ranges::find(fields_, number, &Field::number) != fields_.end();
}

Index Message::integer(int number) const {
  const std::vector<Index> all = integers(number);
  return all.empty() ? 0 : all.back();
}

std::string_view Message::bytes(int number) const {
  const std::vector<std::string_view> all = runs(number);
  return all.empty() ? std::string_view() : all.back();
}

std::vector<Index> Message::integers(int number) const {
  std::vector<Index> result;
  for (const Field& field : fields_) {
    if (field.number != number) continue;
    if (field.is_varint) result.push_back(static_cast<Index>(field.varint));
    const char* next = field.bytes.data();
    const char* end = next + field.bytes.size();
    try {
      while (next != end)
        result.push_back(static_cast<Index>(protozero::decode_varint(&next, end)));
    } catch (const protozero::exception&) {
      fail_as_damaged();
    }
  }
  return result;
}

std::vector<std::string> Message::strings(int number) const {
  const std::vector<std::string_view> all = runs(number);
  return {all.begin(), all.end()};
}

std::vector<Message> Message::messages(int number) const {
  const std::vector<std::string_view> all = runs(number);
  return std::vector<Message>(all.begin(), all.end());
}

std::vector<std::string_view> Message::runs(int number) const {
  std::vector<std::string_view> result;
  for (const Field& field : fields_) {
    if (field.number != number) continue;
    if (field.is_varint) fail_as_damaged();
    result.push_back(field.bytes);
  }
  return result;
}

}  // namespace tercel::onnx
