// Operators that ONNX once had, most of them as experiments, with the meaning that they had then.

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "passes/restate/restatement.h"

namespace tercel {
namespace {

bool become_affine(Restatement& node, float scale, const Tensor& shift) {
  return node.become("Add",
                     {node.add("Mul", {node.input(0), node.number(scale)}), node.floats(shift)});
}

bool restate_scaler(Restatement& node) {
  std::vector<float> bias = node.attributes().reals("bias");
  const Shape shape = bias.empty() ? Shape() : Shape{std::ssize(bias), 1, 1};
  if (bias.empty()) bias.push_back(0);
  return become_affine(node, node.attributes().real("scale", 1), Tensor::from(shape, bias));
}

/// alpha f(beta x).
bool become_scaled(Restatement& node, const char* function) {
  Value* x = node.add("Mul", {node.input(0), node.number(node.attributes().real("beta", 1))});
  return node.become("Mul",
                     {node.add(function, {x}), node.number(node.attributes().real("alpha", 1))});
}

/// Caffe2's fills take their shape from an attribute, or from an input's shape or contents.
Value* shape_to_fill(Restatement& node) {
  onnx::Attributes& read = node.attributes();
  const Shape stated = read.integers("shape");
  const Shape extra = read.integers("extra_shape");
  const bool is_listed = read.flag("input_as_shape");
  if (node.optional(0) == nullptr) return node.list(stated);
  Value* shape = is_listed
                     ? node.add("Cast", {node.input(0)}, {{"to", static_cast<Index>(DType::i64)}})
                     : node.add("Shape", {node.input(0)});
  return extra.empty() ? shape
                       : node.add("Concat", {shape, node.list(extra)}, {{"axis", Index{0}}});
}

bool restate_constant_fill(Restatement& node) {
  onnx::Attributes& read = node.attributes();
  const Tensor value = Tensor::from<float>({1}, {read.real("value", 0)});
  return node.become("ConstantOfShape", {shape_to_fill(node)},
                     {{"value", value.cast(read.dtype("dtype").value_or(DType::f32))}});
}

bool restate_given_fill(Restatement& node) {
  const std::vector<float> values = node.attributes().reals("values");
  return node.become(
      "Reshape", {node.floats(Tensor::from({std::ssize(values)}, values)), shape_to_fill(node)});
}

/// The border is left, top, right and bottom. A scale, of height and width, overrules the last two.
bool restate_crop(Restatement& node) {
  const Shape border = node.attributes().integers("border");
  const Shape size = node.attributes().integers("scale");
  const auto is_sound = [](const Shape& sides) {
    return std::ranges::all_of(sides, [](Index side) { return side >= 0 && side <= 1 << 30; });
  };
  if (border.size() != 4 || (!size.empty() && size.size() != 2) || !is_sound(border) ||
      !is_sound(size)) {
    fail("it needs a 'border' of four sizes, and a 'scale' of two or none");
  }
  const Shape starts{border[1], border[0]};
  Shape ends{-border[3], -border[2]};
  for (const int axis : {0, 1}) {
    if (ends[axis] == 0) ends[axis] = std::numeric_limits<Index>::max();
    if (!size.empty()) ends[axis] = starts[axis] + size[axis];
  }
  return node.become("Slice", {node.input(0)},
                     {{"starts", starts}, {"ends", ends}, {"axes", Shape{2, 3}}});
}

/// As in Caffe, each image is normalised on its own.
bool restate_mean_variance(Restatement& node) {
  const Shape axes = node.attributes().flag("across_channels") ? Shape{1, 2, 3} : Shape{2, 3};
  if (node.attributes().flag("normalize_variance", true)) {
    return node.become("MeanVarianceNormalization", node.inputs(), {{"axes", axes}});
  }
  return node.become("Sub",
                     {node.input(0), node.add("ReduceMean", {node.input(0)}, {{"axes", axes}})});
}

bool restate_fully_connected(Restatement& node) {
  const auto flat = [&](std::size_t input, const char* axis) {
    return node.add("Flatten", {node.input(input)}, {{"axis", node.attributes().integer(axis, 1)}});
  };
  Value* y =
      node.add("Gemm", {flat(0, "axis"), flat(1, "axis_w"), node.input(2)}, {{"transB", Index{1}}});
  const Index axis = node.attributes().count("axis", 1);
  if (axis == 1) return node.become(y);
  Value* leading = node.add("Slice", {node.add("Shape", {node.input(0)})},
                            {{"starts", Shape{0}}, {"ends", Shape{axis}}});
  return node.become("Reshape",
                     {y, node.add("Concat", {leading, node.list({-1})}, {{"axis", Index{0}}})});
}

}  // namespace

bool restate_withdrawn(Restatement& node) {
  onnx::Attributes& read = node.attributes();
  if (node.is("Scatter") && node.opset() >= 11) {
    return node.become("ScatterElements", node.inputs(), node.keep("axis"));
  }
  if (node.is("DynamicSlice")) return node.become("Slice", node.inputs());
  if (node.is("ImageScaler Scale")) return restate_scaler(node);
  if (node.is("Affine")) {
    return become_affine(node, read.real("alpha", 1),
                         Tensor::from<float>({}, {read.real("beta", 0)}));
  }
  if (node.is("ScaledTanh")) return become_scaled(node, "Tanh");
  if (node.is("ParametricSoftplus")) return become_scaled(node, "Softplus");
  if (node.is("ConstantFill")) return restate_constant_fill(node);
  if (node.is("GivenTensorFill")) return restate_given_fill(node);
  if (node.is("Crop")) return restate_crop(node);
  if (node.is("FC")) return restate_fully_connected(node);
  if (node.is("MeanVarianceNormalization") && !read.has("axes") &&
      (node.opset() < 9 || read.has("across_channels") || read.has("normalize_variance"))) {
    return restate_mean_variance(node);
  }
  if (node.is("Upsample") && read.has("height_scale")) {
    StatedAttributes attributes = node.keep("mode");
    attributes["scales"] =
        std::vector{1.0F, 1.0F, read.real("height_scale"), read.real("width_scale")};
    return node.become("Upsample", {node.input(0)}, attributes);
  }
  if (node.is("Embedding")) {
    read.ignore({"input_dim", "output_dim"});
    Value* table = read.has("weights") ? node.constant(read.tensor("weights")) : node.input(1);
    return node.become("Gather", {table, node.input(0)});
  }
  return false;
}

}  // namespace tercel
