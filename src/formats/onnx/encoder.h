#pragma once

#include <limits>
#include <ostream>
#include <protozero/pbf_writer.hpp>

#include "base/error.h"
#include "base/narrow_type.h"
#include "formats/onnx/schema.h"

namespace tercel::onnx {

/// Protobuf bytes with gaps, into which tensors are spliced as they are written out.
class Encoder {
 public:
  void integer(int number, Index value) { protozero::pbf_writer(bytes_).add_int64(number, value); }
  void real(int number, float value) { protozero::pbf_writer(bytes_).add_float(number, value); }
  void string(int number, const std::string& value) {
    protozero::pbf_writer(bytes_).add_string(number, value);
  }

  /// A field of whatever `fill` writes. Its length is a varint padded to a fixed width, so that
  /// everything has its final offset as soon as it is written.
  template <class Fill>
  void message(int number, const Fill& fill) {
    protozero::add_varint_to_buffer(&bytes_, (number << 3) | 2);
    const std::size_t slot = bytes_.size();
    bytes_.append(length_width, '\0');
    const std::size_t start = offset();
    fill();
    const std::size_t length = offset() - start;
    if (length > std::numeric_limits<std::int32_t>::max()) {
      fail("the model is past the limit of 2 GiB for one file; run it from its original");
    }
    for (std::size_t i = 0; i < length_width; ++i) {
      bytes_[slot + i] =
          static_cast<char>((length >> (7 * i) & 0x7f) | (i + 1 < length_width ? 0x80 : 0));
    }
  }

  void tensor(int number, const std::string& name, const Tensor& values) {
    const NarrowType* narrow = values.narrow_type();
    const Tensor contents = narrow != nullptr ? narrow->pack(values) : values;
    message(number, [&] {
      for (const Index size : values.shape()) integer(onnx::tensor::dims, size);
      integer(onnx::tensor::data_type,
              narrow != nullptr ? narrow->number : static_cast<Index>(values.dtype()));
      string(onnx::tensor::name, name);
      // Blanks in the doc string do the aligning. Its tag and length come before the data, too.
      const std::size_t alignment = contents.bytes().size() >= 64 ? 64 : size_of(contents.dtype());
      const std::size_t unpadded = offset() + 2 + 1 + length_width;
      string(onnx::tensor::doc_string, std::string(round_up(unpadded, alignment) - unpadded, ' '));
      message(onnx::tensor::raw_data, [&] {
        gaps_.emplace_back(bytes_.size(), contents);
        spliced_bytes_ += contents.bytes().size();
      });
    });
  }

  void write(std::ostream& out) const {
    std::size_t done = 0;
    for (const auto& [position, contents] : gaps_) {
      out << std::string_view(bytes_).substr(done, position - done);
      out.write(reinterpret_cast<const char*>(contents.bytes().data()),
                std::ssize(contents.bytes()));
      done = position;
    }
    out << std::string_view(bytes_).substr(done);
  }

 private:
  static constexpr std::size_t length_width = 5;

  std::size_t offset() const { return bytes_.size() + spliced_bytes_; }

  std::string bytes_;
  std::vector<std::pair<std::size_t, Tensor>> gaps_;
  std::size_t spliced_bytes_ = 0;
};

}  // namespace tercel::onnx
