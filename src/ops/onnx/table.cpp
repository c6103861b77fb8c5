#include "ops/onnx/table.h"

#include <algorithm>

#include "base/strings.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/user_operators.h"

namespace tercel::onnx {
namespace {

constexpr Index newest_opset = 29;

Definitions gather_definitions() {
  Definitions all;
  for (const auto family :
       {algebra_operators,      arithmetic_operators, control_flow_operators,
        generator_operators,    indexing_operators,   layer_operators,
        logic_operators,        loss_operators,       normalization_operators,
        padding_operators,      plugin_operators,     pool_operators,
        quantization_operators, recurrent_operators,  reduction_operators,
        region_operators,       resize_operators,     sampling_operators,
        selection_operators,    shape_operators,      signal_operators,
        transformer_operators,  microsoft_operators,  microsoft_quantized_operators,
        mmdeploy_operators,     rotated_operators,    sequence_operators,
        withdrawn_operators}) {
    for (const Definition& definition : family()) all.push_back(definition);
  }
  std::ranges::sort(all, {}, &Definition::name);
  return all;
}

std::string listed_name(const NodeSource& source) {
  const std::string& name = source.op_type;
  // Exporters put TensorRT's plugins in whatever domain they like.
  if (source.domain.empty() || name.ends_with("_TRT")) return name;
  // ONNX Runtime had these before the standard did.
  const bool is_standard =
      source.domain == "com.microsoft" &&
      is_listed(name, "DequantizeLinear GatherND Gelu GridSample QuantizeLinear Trilu");
  return is_standard ? name
                     : text("{}.{}", source.domain == "mmcv" ? "mmdeploy" : source.domain, name);
}

}  // namespace

const Definitions& definitions() {
  static const Definitions all = gather_definitions();
  return all;
}

const Definition* find_definition(const NodeSource& source) {
  if (const Definition* own = find_user_definition(source)) return own;
  const std::string name = listed_name(source);
  const auto found =
      std::ranges::lower_bound(definitions(), std::string_view(name), {}, &Definition::name);
  return found != definitions().end() && found->name == name ? &*found : nullptr;
}

std::shared_ptr<const Operator> bind_operator(const NodeSource& source, std::size_t outputs) {
  Attributes attributes(source, outputs);
  attributes.ignore({"consumed_inputs"});  // A hint about memory, from before opset 6.
  std::shared_ptr<const Operator> op = find_definition(source)->bind(attributes);
  attributes.expect_all_taken();
  return op;
}

Value* call(Builder& builder, const char* op_type, const Values& inputs,
            std::initializer_list<std::pair<const char*, Index>> attributes) {
  return call_with(builder, op_type, inputs, {attributes.begin(), attributes.end()});
}

Value* call_with(Builder& builder, const char* op_type, const Values& inputs,
                 decltype(NodeSource::attributes) attributes) {
  const NodeSource source{op_type, "", newest_opset, std::move(attributes)};
  const std::shared_ptr<const Operator> op = bind_operator(source, 1);
  const auto* composite = dynamic_cast<const Composite*>(op.get());
  return (composite != nullptr ? composite->lower(builder, inputs) : builder.add_node(op, inputs))
      .front();
}

}  // namespace tercel::onnx
