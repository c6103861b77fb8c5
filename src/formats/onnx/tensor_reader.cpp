#include "formats/onnx/tensor_reader.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/narrow_type.h"
#include "formats/impostor.h"
#include "formats/onnx/schema.h"
#include "graph/limits.h"

namespace tercel::onnx {
namespace {

namespace fs = std::filesystem;

void expect_size(const TensorType& type, std::size_t actual, Index expected, const char* unit) {
  if (static_cast<Index>(actual) == expected) return;
  fail("a {} tensor needs {} {}, but it has {}; export the model again", to_string(type), expected,
       unit, actual);
}

Tensor over_bytes(const TensorType& type, std::string_view bytes,
                  const std::shared_ptr<const void>& owner) {
  expect_size(type, bytes.size(), type.byte_size(), "bytes");
  if (type.dtype != DType::boolean) return {type, bytes.data(), owner};
  // A file may hold any byte for true, but a bool may not.
  return Tensor({DType::u8, type.shape}, bytes.data(), owner).cast(DType::boolean);
}

/// Integers are stored as varints, and so are the bit patterns of 16-bit floats.
Tensor from_varints(const Message& message, const TensorType& type) {
  const bool is_unsigned = type.dtype == DType::u32 || type.dtype == DType::u64;
  const std::vector<Index> values = message.integers(type.dtype == DType::i64 ? tensor::int64_data
                                                     : is_unsigned            ? tensor::uint64_data
                                                                              : tensor::int32_data);
  expect_size(type, values.size(), type.size(), "values");
  const Tensor wide = Tensor::from(type.shape, values);
  if (!is_float(type.dtype)) return wide.cast(type.dtype);
  const auto bits = std::make_shared<Tensor>(wide.cast(DType::u16));
  return {type, bits->bytes().data(), bits};
}

std::size_t parse_count(const std::string& digits) {
  std::size_t count = 0;
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, count);
  if (parsed.ec != std::errc() || parsed.ptr != end) fail("'{}' is not a count of bytes", digits);
  return count;
}

bool lies_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

}  // namespace

Tensor TensorReader::read(const Message& message) {
  const Index number = message.integer(tensor::data_type);
  const Shape shape = message.integers(tensor::dims);
  const NarrowType* narrow = NarrowType::numbered(number);
  if (narrow == nullptr) return read_as(message, {dtype_numbered(number), shape});
  const Tensor packed = read_as(message, {DType::u8, {narrow->packed_bytes(element_count(shape))}});
  return narrow->unpack(shape, packed.bytes());
}

Tensor TensorReader::read_as(const Message& message, const TensorType& type) {
  if (message.integer(tensor::data_location) != 0) return read_external(message, type);
  if (message.has(tensor::raw_data))
    return over_bytes(type, message.bytes(tensor::raw_data), file_);
  if (type.dtype != DType::f32 && type.dtype != DType::f64) return from_varints(message, type);

  const auto runs =
      message.runs(type.dtype == DType::f32 ? tensor::float_data : tensor::double_data);
  if (runs.size() == 1) return over_bytes(type, runs.front(), file_);
  const auto joined = std::make_shared<std::string>();
  for (const std::string_view run : runs) joined->append(run);
  return over_bytes(type, *joined, joined);
}

Tensor TensorReader::read_sparse(const Message& message) {
  const Tensor values = read(message.message(sparse_tensor::values));
  const Tensor indices = read(message.message(sparse_tensor::indices));
  const TensorType type{values.dtype(), message.integers(sparse_tensor::dims)};
  if (type.size() - values.size() > max_added_elements) {
    fail("a sparse {} tensor is past the limit of 2^28 zeros; save it dense", to_string(type));
  }
  Tensor dense(type);

  // Each value has one flat index, or one for each axis.
  const Shape sizes = indices.rank() == 1 ? Shape{dense.size()} : dense.shape();
  const std::vector<Index> positions = indices.to_vector<Index>();
  expect_size(dense.type(), positions.size(), values.size() * std::ssize(sizes), "indices");
  const Index width = size_of(values.dtype());
  auto position = positions.begin();
  for (Index i = 0; i < values.size(); ++i) {
    Index flat = 0;
    for (const Index size : sizes) {
      if (*position < 0 || *position >= size) fail("the index {} is out of range", *position);
      flat = flat * size + *position++;
    }
    std::copy_n(&values.bytes()[i * width], width, &dense.mutable_bytes()[flat * width]);
  }
  return dense;
}

Tensor TensorReader::read_external(const Message& message, const TensorType& type) {
  std::map<std::string, std::string> entries{{"offset", "0"},
                                             {"length", std::to_string(type.byte_size())}};
  for (const Message& pair : message.messages(tensor::external_data)) {
    entries[pair.string(entry::key)] = pair.string(entry::value);
  }
  return in_context(text("external data '{}'", entries["location"]), [&] {
    const auto file = open_beside_model(entries["location"]);
    const std::string_view contents = file->chars();
    const std::size_t offset = parse_count(entries["offset"]);
    const std::size_t length = parse_count(entries["length"]);
    if (offset > contents.size() || length > contents.size() - offset) {
      refuse_impostor(contents);
      fail("it has {} bytes, too few for {} at offset {}; download or copy it again",
           contents.size(), length, offset);
    }
    return over_bytes(type, contents.substr(offset, length), file);
  });
}

std::shared_ptr<const MappedFile> TensorReader::open_beside_model(const std::string& location) {
  std::shared_ptr<const MappedFile>& file = external_files_[location];
  if (file) return file;
  if (path_.empty()) fail("a model inside another file cannot have any");

  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(path_).parent_path(), error);
  const fs::path named = (folder / location).lexically_normal();
  const fs::path real = fs::weakly_canonical(named, error);
  // In a download cache the model and its data are both links into one other folder.
  const fs::path real_folder = fs::canonical(path_, error).parent_path();
  if (error || !lies_within(named, folder) ||
      !(lies_within(real, folder) || lies_within(real, real_folder))) {
    fail("it lies outside the model's folder; save the model with its data beside it");
  }
  if (!fs::exists(real, error)) fail("the file is missing; put it in the model's folder");
  return file = MappedFile::open(real);
}

}  // namespace tercel::onnx
