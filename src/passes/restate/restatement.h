#pragma once

// Operators of other tools, and withdrawn ones, restated as the standard operators that they stand
// for. No types are known yet. Those that need some are defined in ops/onnx instead.

#include "graph/graph_builder.h"
#include "ops/onnx/attributes.h"

namespace tercel {

/// One node on its way to being standard. Arguments such as axes may be stated as attributes,
/// whatever the opset: `repair` gives them their form afterwards.
class Restatement {
 public:
  /// `opset` is that of the model's standard nodes, and `float_type` its own floating-point type.
  Restatement(Graph& graph, Node& node, Index opset, DType float_type);
  Restatement(const Restatement&) = delete;
  Restatement& operator=(const Restatement&) = delete;

  bool is(std::string_view op_types) const;
  Index opset() const { return origin_.source.opset; }

  /// The node's attributes. Any that is not read by the time of `become` is refused.
  onnx::Attributes& attributes() { return read_; }

  /// Reads those of `names`, which have spaces between them, that the node has.
  StatedAttributes keep(std::string_view names);

  const Values& inputs() const { return node_.inputs; }
  Value* optional(std::size_t index) const { return node_.input(index); }

  /// Fails if the input was left out.
  Value* input(std::size_t index) const;

  Value* add(const std::string& op_type, Values inputs, StatedAttributes attributes = {});
  Values add_several(std::size_t outputs, const std::string& op_type, Values inputs);

  Value* constant(const Tensor& tensor) { return builder_.constant(tensor); }
  Value* floats(const Tensor& tensor) { return constant(tensor.cast(float_type_)); }
  Value* number(float value) { return floats(Tensor::from<float>({}, {value})); }
  Value* list(const Shape& values) { return constant(Tensor::from({std::ssize(values)}, values)); }

  /// Between the layout of a picture with its channels last and the usual one.
  Value* channels_first(Value* x) { return add("Transpose", {x}, {{"perm", Shape{0, 3, 1, 2}}}); }
  Value* channels_last(Value* x) { return add("Transpose", {x}, {{"perm", Shape{0, 2, 3, 1}}}); }

  /// The node itself takes the place of the last that was added, which gives `result`, and so keeps
  /// its name and its outputs. Returns true.
  bool become(Value* result);
  bool become(const std::string& op_type, Values inputs, StatedAttributes attributes = {}) {
    return become(add(op_type, std::move(inputs), std::move(attributes)));
  }

 private:
  Graph& graph_;
  Node& node_;
  const NodeSource stated_;
  const Node origin_;
  DType float_type_;
  onnx::Attributes read_;
  GraphBuilder builder_;
};

// Each gives false, and changes nothing, unless it knows the node. They are for the domain
// com.microsoft, for that again, for mmdeploy and mmcv, for trt, and for ONNX's own.
bool restate_fused(Restatement& node);
bool restate_quantized(Restatement& node);
bool restate_mmdeploy(Restatement& node);
bool restate_fp8_plugin(Restatement& node);
bool restate_withdrawn(Restatement& node);

}  // namespace tercel
