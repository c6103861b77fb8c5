#include "formats/onnx/attribute_reader.h"

#include <algorithm>

#include "base/error.h"
#include "formats/onnx/schema.h"

namespace tercel::onnx {
namespace {

std::vector<float> read_floats(const Message& message, int number) {
  std::string bytes;
  for (const std::string_view run : message.runs(number)) bytes += run;
  const Index count = std::ssize(bytes) / size_of(DType::f32);
  return Tensor({DType::f32, {count}}, bytes.data(), nullptr).to_vector<float>();
}

}  // namespace

Attribute read_attribute(const Message& attribute, TensorReader& tensors) {
  namespace field = onnx::attribute;
  if (attribute.has(field::sparse_tensor)) {
    return tensors.read_sparse(attribute.message(field::sparse_tensor));
  }
  // Old files leave the type out; new ones leave out a value that is zero or empty.
  Index used = std::min<Index>(attribute.integer(field::type), field::type) + 1;
  for (int number = field::real; number <= field::strings; ++number) {
    if (used == 1 && attribute.has(number)) used = number;
  }
  switch (used) {
    case field::real: {
      const std::vector<float> values = read_floats(attribute, field::real);
      return values.empty() ? 0 : values.back();
    }
    case field::integer: return attribute.integer(field::integer);
    case field::string: return attribute.string(field::string);
    case field::tensor: return tensors.read(attribute.message(field::tensor));
    case field::reals: return read_floats(attribute, field::reals);
    case field::integers: return attribute.integers(field::integers);
    case field::strings: return attribute.strings(field::strings);
    default:
      fail(ErrorKind::unsupported,
           "its kind is not supported; only numbers, text, a tensor or a graph are");
  }
}

Tensor constant_of(const NodeSource& source) {
  if (source.attributes.size() == 1) {
    const Attribute& value = source.attributes.begin()->second;
    if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
    if (const auto* one = std::get_if<Index>(&value)) return Tensor::from<Index>({}, {*one});
    if (const auto* one = std::get_if<float>(&value)) return Tensor::from<float>({}, {*one});
    if (const auto* list = std::get_if<Shape>(&value))
      return Tensor::from({std::ssize(*list)}, *list);
    if (const auto* list = std::get_if<std::vector<float>>(&value)) {
      return Tensor::from({std::ssize(*list)}, *list);
    }
  }
  fail(ErrorKind::unsupported,
       "it must have one attribute, holding numbers: strings are not supported");
}

}  // namespace tercel::onnx
