// Attention and the other building blocks of transformers.

#include <cmath>

#include "graph/limits.h"
#include "ops/conv.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

/// [B, T, heads * width] -> [B, T, heads, width].
Value* split_heads(Builder& b, Value* x, Index heads) {
  if (heads < 1) fail("an input of rank 3 needs its number of heads");
  return b.split_axis(x, 2, {heads, x->shape()[2] / heads});
}

/// Repeats each position along `axis` until there are `count`.
Value* repeat_heads(Builder& b, Value* x, Index axis, Index count) {
  const Index heads = x->shape()[axis];
  if (heads == count) return x;
  if (heads == 0 || count % heads != 0) fail("{} heads cannot share {}", count, heads);
  x = b.split_axis(x, axis, {heads, 1});
  Shape shape = x->shape();
  shape[axis + 1] = count / heads;
  return b.merge_axes(b.broadcast(x, shape), axis, axis + 2);
}

struct MultiHeadAttention final : Composite {
  enum Input : std::uint8_t { query, key, value, mask, past_key, past_value, lengths };

  Index query_heads;
  Index key_heads;
  float stated_scale;
  float cap;
  Index left_window;
  Index right_window;
  Index reported_stage;
  bool pads_mask;  ///< From opset 24, keys that a short mask does not reach are hidden.

  explicit MultiHeadAttention(Attributes& a)
      : query_heads(a.integer("q_num_heads", 0)),
        key_heads(a.integer("kv_num_heads", 0)),
        stated_scale(a.real("scale", NAN)),
        cap(a.real("softcap", 0)),
        left_window(a.integer("left_window_size", -1)),
        right_window(a.integer("right_window_size", -1)),
        reported_stage(a.integer("qk_matmul_output_mode", 0)),
        pads_mask(a.opset() >= 24) {
    if (a.flag("is_causal")) right_window = 0;
    if (reported_stage < 0 || reported_stage > 3) fail("'qk_matmul_output_mode' must be 0 to 3");
    a.ignore({"softmax_precision"});  // It is FP32 at the least.
  }

  /// What is added to scores [B, H, Q, K]: minus infinity where a key is hidden. May be null.
  Value* bias_for(Builder& b, const Inputs& in, const Value& scores) const {
    const Index queries = scores.shape()[2];
    const Index keys = scores.shape()[3];
    Value* hidden = b.filled(-HUGE_VAL, scores.dtype());
    const auto unless = [&](Value* is_seen) {
      return call(b, "Where", {is_seen, b.filled(0, scores.dtype()), hidden});
    };
    const auto number = [&](Index n) { return b.constant(Tensor::from<Index>({}, {n})); };
    Value* bias = nullptr;
    if (in.has(mask)) {
      bias =
          in[mask]->dtype() == DType::boolean ? unless(in[mask]) : b.cast(in[mask], scores.dtype());
      const Index missing = keys - in.ranked(mask, 1)->shape().back();
      if (pads_mask && missing > 0) bias = b.pad(bias, -1, 0, missing, hidden);
    }
    Value* first_query = number(in.has(past_key) ? in[past_key]->shape()[2] : 0);
    if (in.has(lengths)) {
      Value* valid = b.spread(in[lengths], 0, 4);
      first_query = b.minus(valid, number(queries));
      bias = b.plus(unless(call(b, "Less", {counted(b, {keys}), valid})), bias);
    }
    if (left_window < 0 && right_window < 0) return bias;
    Value* ahead = b.minus(counted(b, {keys}), b.plus(counted(b, {queries, 1}), first_query));
    if (right_window >= 0)
      bias = b.plus(unless(call(b, "LessOrEqual", {ahead, number(right_window)})), bias);
    if (left_window >= 0)
      bias = b.plus(unless(call(b, "GreaterOrEqual", {ahead, number(-left_window)})), bias);
    return bias;
  }

  Values expand(Builder& b, const Inputs& in) const override {
    const auto by_head = [&](Input input, Index heads) {
      Value* x = in.ranked(input, 3, 4);
      return x->rank() == 4 ? x : b.move_axis(split_heads(b, x, heads), 2, 1);
    };
    const auto after_past = [&](Input input, Input past) {
      Value* x = by_head(input, key_heads);
      return in.has(past) ? b.concat({in.ranked(past, 4, 4), x}, 2) : x;
    };
    Value* q = by_head(query, query_heads);
    Value* k = after_past(key, past_key);
    Value* v = after_past(value, past_value);
    const Index heads = q->shape()[1];
    const float scale =
        std::isnan(stated_scale) ? 1 / std::sqrt(static_cast<float>(q->shape()[3])) : stated_scale;

    Value* scores = b.affine(b.matmul(q, b.move_axis(repeat_heads(b, k, 1, heads), 3, 2)), scale);
    Value* capped =
        cap > 0 ? b.affine(b.unary(b.affine(scores, 1 / cap), {UnaryKind::tanh}), cap) : scores;
    Value* bias = bias_for(b, in, *scores);
    Value* biased = b.broadcast(b.plus(capped, bias), scores->shape());
    Value* weights = b.along(biased, AxisFunction::softmax, 3);
    if (bias != nullptr) {
      // A query that sees no key gives zeros.
      Value* sees = call(
          b, "Greater", {b.along(bias, AxisFunction::max, -1), b.filled(-HUGE_VAL, bias->dtype())});
      weights = call(b, "Where", {sees, weights, b.filled(0, weights->dtype())});
    }
    Value* y =
        b.cast(b.matmul(b.cast(weights, v->dtype()), repeat_heads(b, v, 1, heads)), q->dtype());
    if (in[query]->rank() == 3) y = b.merge_axes(b.move_axis(y, 1, 2), 2, 4);
    return {y, k, v, Values{scores, capped, biased, weights}[reported_stage]};
  }
};

struct LinearAttention final : Composite {
  enum Input : std::uint8_t { query, key, value, past_state, decay, rate };

  Index query_heads;
  Index key_heads;
  Index value_heads;
  float stated_scale;
  std::string_view rule;
  bool gives_states;

  explicit LinearAttention(Attributes& a)
      : query_heads(a.count("q_num_heads")),
        key_heads(a.count("kv_num_heads")),
        value_heads(a.integer("v_num_heads", 0)),
        stated_scale(a.real("scale", 0)),
        rule(a.choice("update_rule", {"gated_delta", "linear", "gated", "delta"})),
        gives_states(a.outputs() > 2) {
    if (value_heads == 0) value_heads = key_heads;
    a.ignore({"chunk_size"});
  }

  Values expand(Builder& b, const Inputs& in) const override {
    const auto by_head = [&](Input input, Index heads) {
      return split_heads(b, b.cast(in.ranked(input, 3, 3), DType::f32), heads);
    };
    const Index heads = std::max(query_heads, value_heads);
    Value* q = repeat_heads(b, by_head(query, query_heads), 2, heads);
    Value* k = repeat_heads(b, by_head(key, key_heads), 2, value_heads);
    Value* v = by_head(value, value_heads);
    Value* keep = rule.starts_with("gated") ? b.unary(by_head(decay, value_heads), {UnaryKind::exp})
                                            : nullptr;
    Value* beta =
        rule.ends_with("delta") ? by_head(rate, in.ranked(rate, 3, 3)->shape()[2]) : nullptr;
    const Index batch = q->shape()[0];
    const Shape shape{batch, value_heads, k->shape()[3], v->shape()[3]};
    Value* state = b.broadcast(
        in.has(past_state) ? b.cast(in[past_state], DType::f32) : b.filled(0, DType::f32), shape);

    Values outputs{b.filled(0, DType::f32, {batch, heads, 0, shape[3]})};
    Values states{b.filled(0, DType::f32, {batch, 0, shape[1], shape[2], shape[3]})};
    UnrollingBudget::spend(q->shape()[1]);
    for (Index t = 0; t < q->shape()[1]; ++t) {
      const auto row = [&](Value* x) { return b.move_axis(b.slice(x, 1, t, 1), 1, 2); };
      const auto column = [&](Value* x) { return b.move_axis(b.slice(x, 1, t, 1), 1, 3); };
      if (keep != nullptr) state = b.times(state, column(keep));
      Value* update = row(v);
      if (beta != nullptr) update = b.times(b.minus(update, b.matmul(row(k), state)), row(beta));
      state = b.plus(state, b.times(column(k), update));
      outputs.push_back(b.matmul(row(q), repeat_heads(b, state, 1, heads)));
      if (gives_states) states.push_back(b.split_axis(state, 0, {batch, 1}));
    }
    const float scale =
        stated_scale != 0 ? stated_scale : 1 / std::sqrt(static_cast<float>(shape[2]));
    Value* y = b.affine(b.merge_axes(b.move_axis(b.concat(outputs, 2), 1, 2), 2, 4), scale);
    const DType kept = in[in.has(past_state) ? past_state : query]->dtype();
    return {b.cast(y, in[query]->dtype()), b.cast(state, kept), b.cast(b.concat(states, 1), kept)};
  }
};

struct RotaryEmbedding final : Composite {
  bool interleaved;
  Index heads;
  Index stated_width;

  explicit RotaryEmbedding(Attributes& a)
      : interleaved(a.flag("interleaved")),
        heads(a.integer("num_heads", 0)),
        stated_width(a.integer("rotary_embedding_dim", 0)) {}

  Values expand(Builder& b, const Inputs& in) const override {
    const bool is_packed = in.ranked(0, 3, 4)->rank() == 3;
    Value* x = is_packed ? split_heads(b, in[0], heads) : b.move_axis(in[0], 1, 2);
    const Index width = stated_width != 0 ? stated_width : x->shape()[3];
    const Index half = width / 2;
    const Index pair_axis = interleaved ? 4 : 3;
    const auto angles = [&](std::size_t input) {
      Value* table = in.has(3) ? call(b, "Gather", {in[input], in[3]}) : in[input];
      return b.split_axis(b.slice(table, 2, 0, half), 2,
                          interleaved ? Shape{1, half, 1} : Shape{1, 1, half});
    };
    Value* cos = angles(1);
    Value* sin = angles(2);
    Value* pairs =
        b.split_axis(b.slice(x, 3, 0, width), 3, interleaved ? Shape{half, 2} : Shape{2, half});
    Value* real = b.slice(pairs, pair_axis, 0, 1);
    Value* imaginary = b.slice(pairs, pair_axis, 1, 1);
    Value* turned = b.concat({b.minus(b.times(real, cos), b.times(imaginary, sin)),
                              b.plus(b.times(real, sin), b.times(imaginary, cos))},
                             pair_axis);
    Value* y =
        b.concat({b.merge_axes(turned, 3, 5), b.slice(x, 3, width, x->shape()[3] - width)}, 3);
    return {is_packed ? b.merge_axes(y, 2, 4) : b.move_axis(y, 2, 1)};
  }
};

struct CausalConvWithState final : Composite {
  Index dilation;
  bool applies_silu;

  explicit CausalConvWithState(Attributes& a)
      : dilation(a.count("dilation", 1)),
        applies_silu(a.choice("activation", {"none", "silu", "swish"}) != "none") {}

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in.ranked(0, 3, 3);
    const Index length = x->shape()[2];
    const Index history = element_count(Shape{in.ranked(1, 3, 3)->shape()[2] - 1, dilation});
    Value* all =
        in.has(3) ? b.concat({in[3], x}, 2) : b.pad(x, 2, history, 0, b.filled(0, x->dtype()));
    Conv conv;
    conv.groups = x->shape()[1];
    conv.window.dilations = {dilation};
    Value* y = x->size() == 0 ? x : b.add(conv, {all, in[1], in.optional(2)});
    return {applies_silu ? b.unary(y, {UnaryKind::silu}) : y, b.slice(all, 2, length, history)};
  }
};

struct GroupedMatMul final : Composite {
  bool transposed;

  explicit GroupedMatMul(Attributes& a) : transposed(a.flag("transB")) {}

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in.ranked(0, 2, 2);
    Value* weights = call(b, "Gather", {in.ranked(1, 3, 3), in.ranked(2, 2, 2)});
    Value* y = b.matmul(b.split_axis(x, 1, {1, 1, x->shape()[1]}),
                        transposed ? b.move_axis(weights, 3, 2) : weights);
    return {b.plus(b.merge_axes(y, 2, 4), in.has(3) ? call(b, "Gather", {in[3], in[2]}) : nullptr)};
  }
};

struct GeGlu final : Composite {
  UnaryKind gate;

  explicit GeGlu(Attributes& a)
      : gate(a.choice("approximate", {"none", "tanh"}) == "tanh" ? UnaryKind::gelu_tanh
                                                                 : UnaryKind::gelu) {}

  Values expand(Builder& b, const Inputs& in) const override {
    return {b.times(b.unary(in[0], {gate}), in[1])};
  }
};

}  // namespace

Definitions transformer_operators() {
  return {
      {"Attention", bind<MultiHeadAttention>, always},
      {"CausalConvWithState", bind<CausalConvWithState>, always},
      {"GeGLU", bind<GeGlu>, always},
      {"GroupedMatMul", bind<GroupedMatMul>},
      {"LinearAttention", bind<LinearAttention>, "a step at a time"},
      {"RotaryEmbedding", bind<RotaryEmbedding>, always},
  };
}

}  // namespace tercel::onnx
