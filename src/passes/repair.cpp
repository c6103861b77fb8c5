#include "passes/repair.h"

#include <algorithm>
#include <array>

#include "graph/graph_builder.h"
#include "ops/onnx/attributes.h"
#include "ops/onnx/user_operators.h"
#include "ops/reference.h"
#include "passes/restate/restatement.h"
#include "passes/sort_nodes.h"

namespace tercel {
namespace {

/// An attribute that became an input.
struct MovedArgument {
  std::string_view op_type;
  Index since;
  const char* attribute;
  std::size_t input;
};

constexpr auto moved_arguments = std::to_array<MovedArgument>({
    {"Clip", 11, "min", 1},
    {"Clip", 11, "max", 2},
    {"DFT", 20, "axis", 2},
    {"Dropout", 12, "ratio", 1},
    {"Pad", 11, "pads", 1},
    {"Pad", 11, "value", 2},
    {"ReduceSum", 13, "axes", 1},
    {"Reduce", 18, "axes", 1},
    {"Reshape", 5, "shape", 1},
    {"Slice", 10, "starts", 1},
    {"Slice", 10, "ends", 2},
    {"Slice", 10, "axes", 3},
    {"Split", 13, "split", 1},
    {"Squeeze", 13, "axes", 1},
    {"TopK", 10, "k", 1},
    {"Unsqueeze", 13, "axes", 1},
    {"Upsample", 9, "scales", 1},
});

/// The line for "Reduce" serves every reduction without one of its own.
bool concerns(const MovedArgument& moved, const std::string& op_type) {
  return op_type == moved.op_type ||
         (moved.op_type == "Reduce" && op_type.starts_with("Reduce") && op_type != "ReduceSum");
}

/// The nearest pixel of opset 10's Resize is the next where an axis shrinks, and the previous where
/// it grows. Later opsets have one rule for all axes, so doing both takes two nodes.
void round_up_where_shrinking(Graph& graph, Node& resize) {
  Value* scales = resize.input(2);
  onnx::Attributes read(resize.source, 1);
  const std::string_view mode = read.choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  if (scales == nullptr || mode != "nearest") return;
  NodeSource shrinking = resize.source;
  shrinking.attributes["nearest_mode"] = "ceil";
  if (scales->constant) {
    const Reals factors = reals(scales->constant);
    if (std::ranges::none_of(factors, [](double factor) { return factor < 1; })) return;
    if (std::ranges::none_of(factors, [](double factor) { return factor > 1; })) {
      resize.source = shrinking;
      return;
    }
  }
  GraphBuilder b(graph, resize);
  Value* one = b.constant(Tensor::from<float>({}, {1}));
  const auto bounded = [&](const char* op_type) { return b.add_stated(op_type, {scales, one}); };
  Value* shrunk = b.add_stated(
      shrinking.op_type, {resize.input(0), resize.input(1), bounded("Min")}, shrinking.attributes);
  graph.set_inputs(resize, {shrunk, resize.input(1), bounded("Max")});
}

class Repairer {
 public:
  explicit Repairer(Model& model) : model_(model), opset_(standard_opset(model.graph)) {}

  void repair(Graph& graph) {
    if (sort_nodes(graph)) note("sorted the nodes");
    for (auto node = graph.nodes().begin(); node != graph.nodes().end(); ++node) {
      change_subgraphs(*node, [&](Graph& subgraph) { repair(subgraph); });
      const auto last_formed =
          node == graph.nodes().begin() ? graph.nodes().end() : std::prev(node);
      in_context(node->describe(), [&] {
        is_restating_ = restate(graph, *node);
        auto part =
            last_formed == graph.nodes().end() ? graph.nodes().begin() : std::next(last_formed);
        for (; part != std::next(node); ++part) {
          if (!part->source.domain.empty() || part->input(0) == nullptr) continue;
          restate_arguments(graph, *part);
          restate_resize(graph, *part);
        }
      });
    }
  }

 private:
  /// Replaces a node that is not standard, if a few that are can stand for it.
  bool restate(Graph& graph, Node& node) {
    const std::string domain = node.source.domain;
    const std::string op_type = node.source.op_type;
    if (domain.empty()) opset_ = node.source.opset;
    if (node.source.captures > 0 || onnx::find_user_definition(node.source) != nullptr)
      return false;
    Restatement it(graph, node, opset_, float_type_);
    const auto noted = [&](const std::string& repair) { return note(repair), true; };
    if (domain.empty()) return restate_withdrawn(it) && noted("replaced the withdrawn " + op_type);
    if (domain == "com.microsoft") {
      return (restate_fused(it) &&
              noted("restated ONNX Runtime's fused operators as standard ones")) ||
             (restate_quantized(it) &&
              noted("restated ONNX Runtime's quantised operators as standard ones"));
    }
    const bool is_restated =
        domain == "trt" ? restate_fp8_plugin(it)
                        : (domain == "mmdeploy" || domain == "mmcv") && restate_mmdeploy(it);
    return is_restated && noted(text("restated {}'s operators as standard ones", domain));
  }

  void note(const std::string& repair) {
    if (std::ranges::count(model_.repairs, repair) == 0) model_.repairs.push_back(repair);
  }

  void note_form(const Node& node) {
    if (is_restating_) return;  // That has been noted, and the form is of our own choosing.
    note(text("restated {} as opset {} has it", node.source.op_type, node.source.opset));
  }

  void rename(Node& node, const char* op_type) {
    note(text("replaced the withdrawn {}", node.source.op_type));
    node.source.op_type = op_type;
  }

  /// Types are not inferred yet, so this takes the model's own floating-point type.
  DType find_float_type() const {
    for (const Declaration& input : model_.inputs) {
      if (is_float(input.dtype)) return input.dtype;
    }
    return DType::f32;
  }

  void restate_arguments(Graph& graph, Node& node) {
    auto& attributes = node.source.attributes;
    for (const MovedArgument& moved : moved_arguments) {
      if (!concerns(moved, node.source.op_type)) continue;
      const std::string_view name = moved.attribute;
      const bool is_real = name == "min" || name == "max" || name == "value" || name == "ratio";
      const bool is_single = is_real || name == "k" || name == "axis";
      const Value* input = node.input(moved.input);
      if (node.source.opset >= moved.since && attributes.contains(name) && input == nullptr) {
        Tensor value = onnx::Attributes(node.source, 0).tensor(name);
        if (is_real) value = value.cast(float_type_);
        if (name == "k") value = value.reshaped({value.size()});
        graph.set_input(node, moved.input, graph.add_constant(moved.attribute, value));
        attributes.erase(moved.attribute);
        note_form(node);
      } else if (node.source.opset < moved.since && input != nullptr && input->constant) {
        Attribute value = integers(input->constant);
        if (name == "scales") value = input->constant.to_vector<float>();
        if (is_single) value = integer_scalar(input->constant);
        if (is_real) value = static_cast<float>(real_scalar(input->constant));
        attributes[moved.attribute] = value;
        std::vector<Value*> inputs = node.inputs;
        inputs[moved.input] = nullptr;
        while (inputs.back() == nullptr) inputs.pop_back();
        graph.set_inputs(node, inputs);
        note_form(node);
      }
    }
  }

  void restate_resize(Graph& graph, Node& node) {
    NodeSource& source = node.source;
    const bool was_upsample = source.op_type == "Upsample" && source.opset >= 10;
    if (was_upsample) rename(node, "Resize");
    if (source.op_type != "Resize") return;
    const char* coordinates = "coordinate_transformation_mode";
    if (source.opset < 11 && node.inputs.size() > 2) {
      if (source.attributes.try_emplace(coordinates, "half_pixel").second) {
        note("read Resize as opset 11 has it");
      }
    } else if (source.opset >= 11 && node.inputs.size() == 2) {
      Value* scales = node.input(1);
      Value* no_region = graph.add_constant("roi", Tensor({DType::f32, {0}}));
      graph.set_inputs(node, {node.input(0), no_region, scales});
      if (source.attributes.try_emplace(coordinates, "asymmetric").second &&
          source.attributes.try_emplace("nearest_mode", "floor").second && !was_upsample) {
        round_up_where_shrinking(graph, node);
      }
      if (!was_upsample) note_form(node);
    }
  }

  Model& model_;
  Index opset_;  ///< That of the standard nodes so far.
  DType float_type_ = find_float_type();
  bool is_restating_ = false;
};

}  // namespace

void repair(Model& model) { Repairer(model).repair(model.graph); }

}  // namespace tercel
