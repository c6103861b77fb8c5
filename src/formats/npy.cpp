#include "formats/npy.h"

#include <algorithm>
#include <charconv>
#include <ostream>

#include "base/decode_file.h"
#include "base/error.h"
#include "formats/impostor.h"

namespace tercel {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

/// NumPy's code for a type, without the byte order: "f4".
std::string type_code(DType dtype) {
  const char kind = dtype == DType::bf16 ? 'V' : to_string(dtype).front();
  return text("{}{}", kind, size_of(dtype));
}

DType parse_type(std::string_view code) {
  for (const DType dtype :
       {DType::f32, DType::u8, DType::i8, DType::u16, DType::i16, DType::i32, DType::i64,
        DType::boolean, DType::f16, DType::f64, DType::u32, DType::u64, DType::bf16}) {
    if (!code.empty() && code.substr(1) == type_code(dtype)) return dtype;
  }
  fail(ErrorKind::unsupported, "the element type '{}' is not supported; save numbers or booleans",
       code);
}

/// What stands between `open` and `close` after `key`, in a header such as
/// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
std::string_view field(std::string_view header, std::string_view key, char open, char close) {
  const std::size_t start = header.find(open, header.find(':', header.find(key)));
  const std::size_t end = start == std::string_view::npos ? start : header.find(close, start + 1);
  if (end == std::string_view::npos) fail("its header lacks '{}'; save it with numpy.save", key);
  return header.substr(start + 1, end - start - 1);
}

Shape parse_sizes(std::string_view sizes) {
  Shape shape;
  // Python 2 wrote an L after each size.
  for (std::size_t at = 0; (at = sizes.find_first_not_of(" ,L", at)) != std::string_view::npos;) {
    const auto parsed =
        std::from_chars(&sizes[at], sizes.data() + sizes.size(), shape.emplace_back());
    if (parsed.ec != std::errc()) fail("({}) is not a shape; save it with numpy.save", sizes);
    at = parsed.ptr - sizes.data();
  }
  return shape;
}

Tensor decode_npy(const MappedFile& file) {
  const std::string_view contents = file.chars();
  if (contents.size() < 12 || !contents.starts_with(npy_magic)) {
    if (!contents.starts_with("PK")) refuse_impostor(contents);
    fail("it is not a NumPy .npy file; save one array with numpy.save");
  }
  // After the magic come two bytes of version, then the header's length in two bytes or four.
  const std::size_t start = contents[6] == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t i = start; i-- > 8;)
    length = length << 8 | static_cast<std::uint8_t>(contents[i]);
  const std::string_view header = contents.substr(start, length);
  const std::string_view data = contents.substr(start + header.size());

  const std::string_view code = field(header, "descr", '\'', '\'');
  const TensorType type{parse_type(code), parse_sizes(field(header, "shape", '(', ')'))};
  if (std::ssize(data) < type.byte_size()) {
    fail("it is truncated: {} needs {} bytes, but it has {}; save it again", to_string(type),
         type.byte_size(), data.size());
  }
  std::vector<Index> nesting(type.shape.size());
  const bool column_major = header.find("True") != std::string_view::npos;
  for (Index i = 0; i < type.rank(); ++i) nesting[i] = column_major ? type.rank() - 1 - i : i;
  const DType stored = type.dtype == DType::boolean ? DType::u8 : type.dtype;
  Tensor tensor = Tensor({stored, type.shape}, data.data(), nullptr)
                      .gathered(Layout::ordered(type.shape, nesting));
  if (code.front() == '>') {
    const std::span<std::byte> bytes = tensor.mutable_bytes();
    for (auto element = bytes.begin(); element != bytes.end(); element += size_of(stored)) {
      std::reverse(element, element + size_of(stored));
    }
  }
  return tensor.cast(type.dtype);
}

}  // namespace

Tensor read_npy(const std::filesystem::path& path) { return decode_file(path, decode_npy); }

void write_npy(const TensorView& tensor, std::ostream& out) {
  std::string header =
      text("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}", type_code(tensor.dtype),
           join(tensor.shape), tensor.shape.size() == 1 ? "," : "");
  constexpr std::size_t preamble = 10;
  header.resize(round_up(preamble + header.size() + 1, 64) - preamble, ' ');
  header.back() = '\n';
  out << npy_magic << '\1' << '\0' << static_cast<char>(header.size() & 0xff)
      << static_cast<char>(header.size() >> 8) << header;
  out.write(static_cast<const char*>(tensor.data),
            element_count(tensor.shape) * size_of(tensor.dtype));
}

}  // namespace tercel
