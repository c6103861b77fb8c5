#pragma once

// The operators that a model may use. To add one, define it in the file of its family and give it
// a line in that file's list.

#include <memory>
#include <string_view>
#include <vector>

#include "ops/builder.h"
#include "ops/onnx/attributes.h"

namespace tercel::onnx {

struct Definition {
  std::string_view name;  ///< After its domain and a dot, unless that is ONNX's own.
  std::unique_ptr<Operator> (*bind)(Attributes& attributes);

  /// For the manual: when it runs on fast kernels. Empty if it is always left to the reference.
  std::string_view fast;
};

using Definitions = std::vector<Definition>;

inline constexpr std::string_view always = "yes";
inline constexpr std::string_view folded = "folded when compiling";

/// Makes an Op from a node's attributes, and from `Settings` where one Op serves several names.
template <class Op, auto... Settings>
std::unique_ptr<Operator> bind(Attributes& attributes) {
  if constexpr (std::is_constructible_v<Op, Attributes&, decltype(Settings)...>) {
    return std::unique_ptr<Operator>(new Op(attributes, Settings...));
  } else {
    return std::unique_ptr<Operator>(new Op(Settings...));
  }
}

Definitions algebra_operators();
Definitions arithmetic_operators();
Definitions control_flow_operators();
Definitions generator_operators();
Definitions indexing_operators();
Definitions layer_operators();
Definitions logic_operators();
Definitions loss_operators();
Definitions microsoft_operators();
Definitions microsoft_quantized_operators();
Definitions mmdeploy_operators();
Definitions normalization_operators();
Definitions padding_operators();
Definitions plugin_operators();
Definitions pool_operators();
Definitions quantization_operators();
Definitions recurrent_operators();
Definitions reduction_operators();
Definitions region_operators();
Definitions resize_operators();
Definitions rotated_operators();
Definitions sampling_operators();
Definitions selection_operators();
Definitions sequence_operators();
Definitions shape_operators();
Definitions signal_operators();
Definitions transformer_operators();
Definitions withdrawn_operators();

/// All of them, sorted by name.
const Definitions& definitions();

/// Null if the operator is unknown.
const Definition* find_definition(const NodeSource& source);

/// The operator for a node that has a definition. Fails on an attribute that is not implemented.
std::shared_ptr<const Operator> bind_operator(const NodeSource& source, std::size_t outputs);

/// Adds another ONNX operator, in its newest form, as a part of an expansion.
Value* call(Builder& builder, const char* op_type, const Values& inputs,
            std::initializer_list<std::pair<const char*, Index>> attributes = {});

/// The same for attributes of any kind.
Value* call_with(Builder& builder, const char* op_type, const Values& inputs,
                 decltype(NodeSource::attributes) attributes);

}  // namespace tercel::onnx
