#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace tercel::onnx {

/// Hands an operator the attributes of its node, and notes which it took, so that one that is not
/// implemented is refused and never ignored. Without a fallback, an attribute is required.
class Attributes {
 public:
  Attributes(const NodeSource& source, std::size_t outputs) : source_(source), outputs_(outputs) {}

  const NodeSource& source() const { return source_; }
  Index opset() const { return source_.opset; }
  bool is(std::string_view op_type) const { return source_.op_type == op_type; }

  /// How many outputs the node lists.
  std::size_t outputs() const { return outputs_; }

  bool has(std::string_view name) const { return source_.attributes.contains(name); }

  // A number may also come as a list of one.
  Index integer(std::string_view name, std::optional<Index> fallback = std::nullopt);
  float real(std::string_view name, std::optional<float> fallback = std::nullopt);
  bool flag(std::string_view name, bool fallback = false);

  /// Fails unless the value is in [1, 2^30].
  Index count(std::string_view name, std::optional<Index> fallback = std::nullopt);

  /// Empty if the attribute is missing or zero, which ONNX calls undefined.
  std::optional<DType> dtype(std::string_view name);

  // These give an empty list, or an absent tensor, if the attribute is missing.
  std::vector<Index> integers(std::string_view name);
  std::vector<float> reals(std::string_view name);
  std::vector<std::string> strings(std::string_view name);
  Tensor tensor(std::string_view name);

  std::string string(std::string_view name);
  std::shared_ptr<const Graph> graph(std::string_view name);

  /// One of `options`, which are string literals. The first is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> options);

  /// For attributes that cannot change the result.
  void ignore(std::initializer_list<std::string_view> names);

  /// Fails, naming it, if some attribute was not taken.
  void expect_all_taken() const;

 private:
  const Attribute* take(std::string_view name);
  Tensor number(std::string_view name, bool required);

  const NodeSource& source_;
  std::size_t outputs_;
  std::vector<const Attribute*> taken_;
};

}  // namespace tercel::onnx
