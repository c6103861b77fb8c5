// Withdrawn operators whose meaning depends on shapes. The others are replaced in passes/restate.

#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"

namespace tercel::onnx {
namespace {

/// The last step of Caffe2's GRU, given its reset, update and output gates side by side.
struct GruUnit final : Composite {
  enum Input : std::uint8_t { state, gates, lengths, time };

  bool drops_states;

  explicit GruUnit(Attributes& a) : drops_states(a.flag("drop_states")) {}

  Values expand(Builder& b, const Inputs& in) const override {
    Value* before = in.ranked(state, 2);
    const Index width = before->shape().back();
    Value* update = b.unary(b.slice(in[gates], -1, width, width), {UnaryKind::sigmoid});
    Value* output = b.unary(b.slice(in[gates], -1, 2 * width, width), {UnaryKind::tanh});
    Value* after = b.plus(b.times(before, update), b.times(output, b.affine(update, -1, 1)));
    Value* is_running = call(b, "Less",
                             {b.reshape(b.cast(in[time], DType::i64), {}),
                              b.spread(b.cast(in[lengths], DType::i64), 0, 2)});
    return {call(b, "Where",
                 {is_running, after, drops_states ? b.filled(0, before->dtype()) : before})};
  }
};

/// PyTorch's own operators. Exports of vision models fell back on it for these norms.
struct ATen final : Composite {
  std::string_view name;
  decltype(NodeSource::attributes) norm;

  explicit ATen(Attributes& a)
      : name(a.choice("operator", {"layer_norm", "group_norm"})), norm{{"epsilon", a.real("eps")}} {
    if (name == "layer_norm") norm["axis"] = -std::ssize(a.integers("normalized_shape"));
    if (name == "group_norm") norm["num_groups"] = a.count("num_groups");
    a.ignore({"cudnn_enable", "cudnn_enabled", "overload_name"});
  }

  Values expand(Builder& b, const Inputs& in) const override {
    const char* standard = name == "layer_norm" ? "LayerNormalization" : "GroupNormalization";
    return {call_with(b, standard, {in[0], in[1], in[2]}, norm)};
  }
};

}  // namespace

Definitions withdrawn_operators() {
  return {
      {"ATen", bind<ATen>, "for layer_norm and group_norm, which are all that run"},
      {"GRUUnit", bind<GruUnit>, "as Where"},
  };
}

}  // namespace tercel::onnx
