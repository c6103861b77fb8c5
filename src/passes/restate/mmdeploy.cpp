// Standard operators under the names of OpenMMLab's exporters.

#include <array>

#include "base/error.h"
#include "passes/restate/restatement.h"

namespace tercel {
namespace {

bool restate_deformed_conv(Restatement& node) {
  onnx::Attributes& read = node.attributes();
  const auto pair = [&](const char* name, Index usual) {
    const Shape given = read.integers(name);
    // Padding may come with each of its two values doubled.
    return given.empty() ? Shape{usual, usual} : Shape{given.front(), given.back()};
  };
  const Shape padding = pair("padding", 0);
  read.ignore({"im2col_step", "bias"});
  const bool has_mask = node.is("MMCVModulatedDeformConv2d");
  return node.become("DeformConv",
                     {node.input(0), node.input(has_mask ? 3 : 2), node.input(1),
                      node.optional(has_mask ? 4 : 3), has_mask ? node.input(2) : nullptr},
                     {{"strides", pair("stride", 1)},
                      {"dilations", pair("dilation", 1)},
                      {"pads", Shape{padding[0], padding[1], padding[0], padding[1]}},
                      {"group", read.count("groups", 1)},
                      {"offset_group", read.count("deform_groups", 1)}});
}

bool restate_roi_align(Restatement& node) {
  StatedAttributes attributes =
      node.keep("output_height output_width sampling_ratio spatial_scale");
  node.attributes().choice("mode", {"avg"});  // Its maximum is not the standard's.
  attributes["coordinate_transformation_mode"] =
      node.attributes().flag("aligned", true) ? "half_pixel" : "output_half_pixel";
  const auto columns = [&](Value* which) {
    return node.add("Gather", {node.input(1), which}, {{"axis", Index{1}}});
  };
  Value* images = node.add("Cast", {columns(node.constant(Tensor({DType::i64, {}})))},
                           {{"to", static_cast<Index>(DType::i64)}});
  return node.become("RoiAlign", {node.input(0), columns(node.list({1, 2, 3, 4})), images},
                     attributes);
}

bool restate_grid_sampler(Restatement& node) {
  const auto named = [&](const char* attribute, const std::array<const char*, 3>& names) {
    const Index number = node.attributes().integer(attribute, 0);
    if (number < 0 || number >= std::ssize(names)) fail("'{}' cannot be {}", attribute, number);
    return std::string(names.at(number));
  };
  const bool is_new = node.opset() >= 20;
  StatedAttributes attributes = node.keep("align_corners");
  attributes["mode"] = named("interpolation_mode", {is_new ? "linear" : "bilinear", "nearest",
                                                    is_new ? "cubic" : "bicubic"});
  attributes["padding_mode"] = named("padding_mode", {"zeros", "border", "reflection"});
  return node.become("GridSample", node.inputs(), attributes);
}

bool restate_bicubic(Restatement& node) {
  const std::vector<float> factors = node.attributes().reals("scale_factor");
  if (factors.empty()) fail("it needs a 'scale_factor'");
  const char* coordinates =
      node.attributes().flag("align_corners") ? "align_corners" : "half_pixel";
  return node.become(
      "Resize",
      {node.input(0), node.constant(Tensor({DType::f32, {0}})),
       node.constant(Tensor::from<float>({4}, {1, 1, factors.front(), factors.back()}))},
      {{"mode", "cubic"}, {"coordinate_transformation_mode", coordinates}});
}

}  // namespace

bool restate_mmdeploy(Restatement& node) {
  if (node.is("MMCVDeformConv2d MMCVModulatedDeformConv2d")) return restate_deformed_conv(node);
  if (node.is("MMCVRoiAlign MMCVRoIAlign")) return restate_roi_align(node);
  if (node.is("grid_sampler")) return restate_grid_sampler(node);
  if (node.is("TRTBicubicInterpolate")) return restate_bicubic(node);
  if (node.is("MMCVInstanceNormalization TRTInstanceNormalization")) {
    return node.become("InstanceNormalization", node.inputs(), node.keep("epsilon"));
  }
  if (!node.is("Mark")) return false;
  // It only notes where a model may be cut, in attributes of its author's choosing.
  for (const auto& [name, value] : node.attributes().source().attributes) node.keep(name);
  return node.become("Identity", {node.input(0)});
}

}  // namespace tercel
