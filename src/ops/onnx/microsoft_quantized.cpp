// ONNX Runtime's operators whose weights are packed or quantised. The weights are widened when
// compiling, so they stay small in an engine file and the layers run in floating point.

#include <array>

#include "ops/onnx/microsoft.h"
#include "ops/onnx/narrowing.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

/// u8 [..., bytes] -> u8 [..., bytes * 8 / bits], with a byte's lowest bits first.
struct UnpackBits final : Operator {
  Index bits;

  explicit UnpackBits(Index width) : bits(width) {}

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    expect_rank_from(inputs, 0, 1);
    if (inputs.dtype(0) != DType::u8) fail("packed weights must be uint8");
    TensorType type = inputs.type(0);
    type.shape.back() *= 8 / bits;
    return TensorTypes{type};
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    std::uint8_t* code = outputs[0].mutable_values<std::uint8_t>().data();
    for (const unsigned byte : inputs.value(0).values<std::uint8_t>()) {
      for (Index bit = 0; bit < 8; bit += bits) *code++ = byte >> bit & ((1U << bits) - 1);
    }
  }
};

Index packed_width(Attributes& a) {
  const Index bits = a.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) {
    fail(ErrorKind::unsupported, "weights of {} bits are not supported; use 2, 4 or 8", bits);
  }
  return bits;
}

/// The first `count` codes of each row of `packed`, whose rows have `leading` as their shape.
Value* unpacked_rows(Builder& b, Value* packed, Shape leading, Index bits, Index count) {
  leading.push_back(packed->size() / std::max<Index>(element_count(leading), 1));
  return b.slice(b.add(UnpackBits(bits), {b.reshape(packed, leading)}), -1, 0, count);
}

struct MatMulNBits final : Composite {
  enum Input : std::uint8_t { data, codes, scales, zero_points, groups, bias };

  Index depth;
  Index filters;
  Index bits;
  Index block;

  explicit MatMulNBits(Attributes& a)
      : depth(a.count("K")),
        filters(a.count("N")),
        bits(packed_width(a)),
        block(a.count("block_size")) {
    if (a.flag("weight_prepacked")) {
      fail(ErrorKind::unsupported, "weights that are packed for one GPU are not supported");
    }
    a.ignore({"accuracy_level"});  // It allows less precision, and asks for none.
  }

  Values expand(Builder& b, const Inputs& in) const override {
    const Shape by_block{filters, ceil_div(depth, block)};
    Value* scale = b.reshape(b.cast(in[scales], DType::f32), by_block);
    Value* zero = !in.has(zero_points) ? b.filled(1 << (bits - 1), DType::u8, by_block)
                  : in[zero_points]->dtype() == DType::u8
                      ? unpacked_rows(b, in[zero_points], {filters}, bits, by_block[1])
                      : b.reshape(in[zero_points], by_block);
    Index span = block;
    if (in.has(groups)) {  // Each position names its block.
      Value* blocks = b.slice(in[groups], 0, 0, depth);
      for (Value** x : {&scale, &zero}) *x = call(b, "Gather", {*x, blocks}, {{"axis", 1}});
      span = 1;
    }
    Value* steps = unpacked_rows(b, in[codes], {filters}, bits, depth);
    Value* weights =
        call(b, "DequantizeLinear", {steps, scale, zero}, {{"axis", 1}, {"block_size", span}});
    weights = b.transpose(b.cast(weights, in.floating(data)->dtype()), {1, 0});
    return {b.plus(b.matmul(in[data], weights), in.optional(bias))};
  }
};

/// bitsandbytes' weights: each is one of sixteen levels, times the largest of its block.
struct MatMulBnb4 final : Composite {
  Index depth;
  Index filters;
  Index block;
  bool is_normal;  ///< NF4, and not FP4.
  bool is_transposed;

  explicit MatMulBnb4(Attributes& a)
      : depth(a.count("K")),
        filters(a.count("N")),
        block(a.count("block_size")),
        is_normal(a.flag("quant_type")),
        is_transposed(a.flag("transB", true)) {
    a.ignore({"training_mode"});
  }

  Tensor levels() const {
    if (is_normal) {
      return Tensor::from<float>(
          {16}, {-1, -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F,
                 -0.091050036F, 0, 0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F,
                 0.562617F, 0.72295684F, 1});
    }
    std::vector<float> all;
    for (const float sign : {1.0F, -1.0F}) {
      for (const float twelfths : {0.0F, 0.0625F, 8.0F, 12.0F, 4.0F, 6.0F, 2.0F, 3.0F}) {
        all.push_back(sign * twelfths / 12);
      }
    }
    return Tensor::from({16}, all);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    // A byte's high half comes first.
    Value* pairs = b.reverse(unpacked_rows(b, in[1], {in[1]->size()}, 4, 2), 1);
    Value* codes = b.slice(b.merge_axes(pairs, 0, 2), 0, 0, filters * depth);
    Value* steps = call(b, "Gather", {b.constant(levels()), b.cast(codes, DType::i32)});
    Value* weights = call(b, "DequantizeLinear", {steps, b.cast(in[2], DType::f32)},
                          {{"axis", 0}, {"block_size", block}});
    weights = b.reshape(b.cast(weights, in.floating(0)->dtype()), {filters, depth});
    return {b.matmul(in[0], is_transposed ? b.transpose(weights, {1, 0}) : weights)};
  }
};

struct GatherBlockQuantized final : Composite {
  Index bits;
  Index block;
  Index gather_axis;
  Index block_axis;

  explicit GatherBlockQuantized(Attributes& a)
      : bits(packed_width(a)),
        block(a.count("block_size", 128)),
        gather_axis(a.integer("gather_axis", 0)),
        block_axis(a.integer("quantize_axis", 1)) {
    takes_argument(0);  // Only a constant tells whether its bytes are packed.
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* codes = in.ranked(0, 1);
    Value* zero = in.optional(3);
    if (narrow_type_of(codes) == nullptr) {
      codes = b.add(UnpackBits(bits), {codes});
      const Shape& blocks = in.ranked(2, 1)->shape();
      zero = zero == nullptr
                 ? b.filled(1 << (bits - 1), DType::u8, blocks)
                 : unpacked_rows(b, zero, {blocks.begin(), blocks.end() - 1}, bits, blocks.back());
    }
    Value* table = call(b, "DequantizeLinear", {codes, in[2], zero},
                        {{"axis", block_axis}, {"block_size", block}});
    return {call(b, "Gather", {table, in[1]}, {{"axis", gather_axis}})};
  }
};

struct QAttention final : FusedAttention {
  enum Input : std::uint8_t {
    tokens,
    weights,
    bias,
    scale,
    weight_scale,
    mask,
    zero,
    weight_zero,
    past
  };

  using FusedAttention::FusedAttention;

  Values expand(Builder& b, const Inputs& in) const override {
    refuse_cache(in, past);
    Value* x = call(b, "DequantizeLinear", {in.ranked(tokens, 3, 3), in[scale], in.optional(zero)});
    Value* filters = call(b, "DequantizeLinear",
                          {in.ranked(weights, 2, 2), in[weight_scale], in.optional(weight_zero)});
    return {
        attend_joined(b, b.plus(b.matmul(x, filters), in[bias]), {}, in.optional(mask), nullptr)};
  }
};

}  // namespace

Definitions microsoft_quantized_operators() {
  constexpr std::string_view in_floats = "in floating point";
  return {
      {"com.microsoft.GatherBlockQuantized", bind<GatherBlockQuantized>, "as Gather"},
      {"com.microsoft.MatMulBnb4", bind<MatMulBnb4>, in_floats},
      {"com.microsoft.MatMulNBits", bind<MatMulNBits>, in_floats},
      {"com.microsoft.QAttention", bind<QAttention>, in_floats},
  };
}

}  // namespace tercel::onnx
