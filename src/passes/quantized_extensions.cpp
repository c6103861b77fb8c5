#include "passes/quantized_extensions.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "graph/graph_builder.h"
#include "ops/onnx/attributes.h"

namespace tercel {
namespace {

/// A quantised tensor takes three inputs in a row: itself, its scale and its zero point.
struct Extension {
  std::string_view name;
  const char* standard;
  std::size_t first_operand;
  std::size_t operands;      ///< Zero for all that follow.
  std::size_t output_scale;  ///< Followed by the output's zero point.
};

constexpr auto extensions = std::to_array<Extension>({
    {"QGemm", "Gemm", 0, 2, 7},
    {"QLinearAdd", "Add", 0, 2, 6},
    {"QLinearAveragePool", "AveragePool", 0, 1, 3},
    {"QLinearConcat", "Concat", 2, 0, 0},
    {"QLinearGlobalAveragePool", "GlobalAveragePool", 0, 1, 3},
    {"QLinearLeakyRelu", "LeakyRelu", 0, 1, 3},
    {"QLinearMul", "Mul", 0, 2, 6},
    {"QLinearSigmoid", "Sigmoid", 0, 1, 3},
    {"QLinearSoftmax", "Softmax", 0, 1, 3},
});

class Restater {
 public:
  Restater(Graph& graph, Node& node, Index opset) : graph_(graph), node_(node), opset_(opset) {}

  void restate(const Extension& extension) {
    NodeSource standard{extension.standard, "", opset_, node_.source.attributes};
    onnx::Attributes read(node_.source, 1);
    if (read.flag("channels_last"))
      fail(ErrorKind::unsupported, "channels_last is not supported; quantise it as QDQ");
    standard.attributes.erase("channels_last");
    standard.attributes.erase("opset");

    std::vector<Value*> operands;
    const std::size_t first = extension.first_operand;
    const std::size_t end =
        extension.operands > 0 ? first + 3 * extension.operands : node_.inputs.size();
    const Index filter_axis = read.flag("transB") ? 0 : 1;
    for (std::size_t i = first; i < end; i += 3) {
      operands.push_back(
          dequantize(node_.input(i), node_.input(i + 1), node_.input(i + 2), filter_axis));
    }
    if (read.is("QGemm") && node_.input(6) != nullptr) {
      Value* scale = add({"Mul", "", opset_}, {node_.input(1), node_.input(4)});
      operands.push_back(dequantize(node_.input(6), scale, nullptr, 0));
      standard.attributes["beta"] = read.real("alpha", 1);
    }

    Value* scale = node_.input(extension.output_scale);
    if (scale == nullptr) {
      node_.source = standard;
      return graph_.set_inputs(node_, operands);
    }
    Value* result = add(standard, operands);
    node_.source = {"QuantizeLinear", "", opset_};
    graph_.set_inputs(node_, {result, scale, node_.input(extension.output_scale + 1)});
  }

 private:
  Value* add(NodeSource source, std::vector<Value*> inputs) {
    return builder_.add_stated(source.op_type, std::move(inputs), std::move(source.attributes));
  }

  Value* dequantize(Value* x, Value* scale, Value* zero_point, Index axis) {
    NodeSource source{"DequantizeLinear", "", opset_};
    if (axis != 1 && opset_ >= 13) source.attributes["axis"] = axis;
    return add(source, {x, scale, zero_point});
  }

  Graph& graph_;
  Node& node_;
  Index opset_;
  const Node origin_{node_.output()->name, {"", "", opset_}};
  GraphBuilder builder_{graph_, origin_, &node_};
};

}  // namespace

bool restate_quantized_extension(Graph& graph, Node& node, Index opset) {
  const auto* const extension =
      std::ranges::find(extensions, node.source.op_type, &Extension::name);
  if (node.source.domain != "com.microsoft" || extension == extensions.end() ||
      node.outputs.size() != 1 || node.output() == nullptr) {
    return false;
  }
  in_context(node.describe(), [&] { Restater(graph, node, opset).restate(*extension); });
  return true;
}

}  // namespace tercel
