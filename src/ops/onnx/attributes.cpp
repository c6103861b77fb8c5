#include "ops/onnx/attributes.h"

#include <algorithm>

#include "ops/reference.h"

namespace tercel::onnx {
namespace {

template <class T>
const T& expect_kind(const Attribute* value, std::string_view name, const char* kind) {
  if (value == nullptr) fail("the attribute '{}' is missing; export the model again", name);
  if (!std::holds_alternative<T>(*value)) fail("the attribute '{}' must be {}", name, kind);
  return std::get<T>(*value);
}

}  // namespace

const Attribute* Attributes::take(std::string_view name) {
  const auto found = source_.attributes.find(name);
  return found == source_.attributes.end() ? nullptr : taken_.emplace_back(&found->second);
}

Tensor Attributes::tensor(std::string_view name) {
  const Attribute* value = take(name);
  if (value == nullptr) return {};
  if (const auto* one = std::get_if<Index>(value)) return Tensor::from<Index>({}, {*one});
  if (const auto* one = std::get_if<float>(value)) return Tensor::from<float>({}, {*one});
  if (const auto* list = std::get_if<Shape>(value)) return Tensor::from({std::ssize(*list)}, *list);
  if (const auto* list = std::get_if<std::vector<float>>(value)) {
    return Tensor::from({std::ssize(*list)}, *list);
  }
  return expect_kind<Tensor>(value, name, "numeric");
}

Tensor Attributes::number(std::string_view name, bool required) {
  Tensor value = tensor(name);
  if (!value && required) fail("the attribute '{}' is missing; export the model again", name);
  if (value && value.size() != 1) fail("the attribute '{}' must be one number", name);
  return value;
}

Index Attributes::integer(std::string_view name, std::optional<Index> fallback) {
  const Tensor value = number(name, !fallback);
  return value ? integer_scalar(value) : *fallback;
}

float Attributes::real(std::string_view name, std::optional<float> fallback) {
  const Tensor value = number(name, !fallback);
  return value ? static_cast<float>(real_scalar(value)) : *fallback;
}

bool Attributes::flag(std::string_view name, bool fallback) {
  return integer(name, fallback ? 1 : 0) != 0;
}

Index Attributes::count(std::string_view name, std::optional<Index> fallback) {
  const Index value = integer(name, fallback);
  if (value < 1 || value > Index{1} << 30) fail("the attribute '{}' cannot be {}", name, value);
  return value;
}

std::optional<DType> Attributes::dtype(std::string_view name) {
  const Index value = integer(name, 0);
  return value != 0 ? std::optional(dtype_numbered(value)) : std::nullopt;
}

std::vector<Index> Attributes::integers(std::string_view name) {
  const Tensor value = tensor(name);
  return value ? tercel::integers(value) : std::vector<Index>();
}

std::vector<float> Attributes::reals(std::string_view name) {
  const Tensor value = tensor(name);
  return value ? value.to_vector<float>() : std::vector<float>();
}

std::vector<std::string> Attributes::strings(std::string_view name) {
  if (!has(name)) return {};
  return expect_kind<std::vector<std::string>>(take(name), name, "a list of strings");
}

std::string Attributes::string(std::string_view name) {
  return expect_kind<std::string>(take(name), name, "a string");
}

std::shared_ptr<const Graph> Attributes::graph(std::string_view name) {
  return expect_kind<std::shared_ptr<const Graph>>(take(name), name, "a graph");
}

std::string_view Attributes::choice(std::string_view name,
                                    std::initializer_list<std::string_view> options) {
  const std::string value = has(name) ? string(name) : "";
  if (value.empty()) return *options.begin();
  const auto* const found = std::ranges::find(options, value);
  if (found != options.end()) return *found;
  fail(ErrorKind::unsupported, "{} '{}' is not supported; export with one of: {}", name, value,
       join(options));
}

void Attributes::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) take(name);
}

void Attributes::expect_all_taken() const {
  for (const auto& [name, value] : source_.attributes) {
    if (std::ranges::find(taken_, &value) != taken_.end()) continue;
    fail(ErrorKind::unsupported, "the attribute '{}' is not supported; export without it", name);
  }
}

}  // namespace tercel::onnx
