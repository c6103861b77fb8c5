// Comparisons, logic, choices and bits.

#include <algorithm>
#include <cmath>

#include "base/copy_bytes.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/primitive.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

struct Compare final : Composite {
  BinaryKind function;
  bool swapped;

  Compare(Attributes& a, BinaryKind kind, bool swap = false) : function(kind), swapped(swap) {
    a.ignore({"broadcast"});
  }

  Values expand(Builder& b, const Inputs& in) const override {
    return {b.compare(function, in[swapped ? 1 : 0], in[swapped ? 0 : 1])};
  }
};

Value* truth(Builder& b, Value* x) {
  if (is_float(x->dtype())) fail("it takes bools, not floats");
  return b.cast(x, DType::boolean);
}

/// And, Or and Xor.
struct Logic final : Composite {
  BinaryKind function;

  Logic(Attributes& a, BinaryKind kind) : function(kind) { a.ignore({"broadcast"}); }

  Values expand(Builder& b, const Inputs& in) const override {
    return {b.exact_binary(function, truth(b, in[0]), truth(b, in[1]))};
  }
};

struct Not final : Composite {
  Values expand(Builder& b, const Inputs& in) const override {
    return {b.affine(truth(b, in[0]), -1, 1)};
  }
};

struct IsNaN final : Composite {
  Values expand(Builder& b, const Inputs& in) const override {
    return {b.compare(BinaryKind::not_equal, in[0], in[0])};
  }
};

struct IsInf final : Composite {
  bool negative;
  bool positive;

  explicit IsInf(Attributes& a)
      : negative(a.flag("detect_negative", true)), positive(a.flag("detect_positive", true)) {}

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = negative && positive ? b.unary(in.floating(0), {UnaryKind::abs}) : in.floating(0);
    const double sought =
        positive ? HUGE_VAL : (negative ? -HUGE_VAL : NAN);  // Nothing equals NaN.
    return {b.compare(BinaryKind::equal, x, b.filled(sought, x->dtype()))};
  }
};

struct Where final : Composite {
  Values expand(Builder& b, const Inputs& in) const override {
    // A padding mask that masks nothing is common in transformers.
    const Tensor condition = in[0]->constant ? in[0]->constant.cast(DType::boolean) : Tensor();
    if (condition && in[1]->dtype() == in[2]->dtype()) {
      const Index count = std::ranges::count(condition.values<bool>(), true);
      const Shape shape =
          broadcast_shapes(in[0]->shape(), broadcast_shapes(in[1]->shape(), in[2]->shape()));
      if (count == 0 || count == condition.size())
        return {b.broadcast(in[count == 0 ? 2 : 1], shape)};
    }
    return {b.choose(in[0], in[1], in[2])};
  }
};

struct ThresholdedRelu final : Composite {
  float least;

  explicit ThresholdedRelu(Attributes& a) : least(a.real("alpha", 1)) {}

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in.floating(0);
    const DType wide = x->dtype() == DType::f64 ? DType::f64 : DType::f32;
    Value* passes = b.compare(BinaryKind::less, b.filled(least, wide), b.cast(x, wide));
    return {b.choose(passes, x, b.filled(0, x->dtype()))};
  }
};

struct Shrink final : Composite {
  float reach;
  float by;

  explicit Shrink(Attributes& a) : reach(a.real("lambd", 0.5F)), by(a.real("bias", 0)) {}

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = b.cast(in[0], is_kernel_float(in[0]->dtype()) ? DType::f32 : DType::f64);
    Value* passes =
        b.compare(BinaryKind::less, b.filled(reach, x->dtype()), b.unary(x, {UnaryKind::abs}));
    Value* shrunk = b.minus(x, b.affine(b.unary(x, {UnaryKind::sign}), by));
    return {b.cast(b.choose(passes, shrunk, b.filled(0, x->dtype())), in[0]->dtype())};
  }
};

Shape common_shape(const Operands& inputs, std::size_t count) {
  Shape shape;
  for (std::size_t i = 0; i < count; ++i) shape = broadcast_shapes(shape, inputs.shape(i));
  return shape;
}

// Vision models have no use for the next two, so they have no kernels.

enum class BitFunction : std::uint8_t { both, either, differ, invert, left, right };

struct Bitwise final : Elementwise<Bitwise> {
  BitFunction function;

  Bitwise(Attributes& a, BitFunction kind) : function(kind) {
    if (a.is("BitShift") && a.choice("direction", {"LEFT", "RIGHT"}) == "RIGHT") {
      function = BitFunction::right;
    }
  }

  std::string describe() const override { return "Bitwise"; }
  bool has_kernels_for(const Node& /*node*/) const override { return false; }

  std::size_t last_input() const { return function == BitFunction::invert ? 0 : 1; }

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    if (is_float(inputs.dtype(0))) fail("it takes bools or integers, not floats");
    expect_same_dtype(inputs, last_input());
    return TensorTypes{{inputs.dtype(0), common_shape(inputs, last_input() + 1)}};
  }

  Index apply(DType dtype, Index a, Index b) const {
    const bool shifts_all_out = b < 0 || b >= 8 * size_of(dtype);
    switch (function) {
      case BitFunction::both: return a & b;
      case BitFunction::either: return a | b;
      case BitFunction::differ: return a ^ b;
      case BitFunction::invert: return dtype == DType::boolean ? 1 - a : ~a;
      case BitFunction::left: return shifts_all_out ? 0 : a << b;
      case BitFunction::right: break;
    }
    if (dtype != DType::u64) return a >> (shifts_all_out ? 63 : b);
    return shifts_all_out ? 0 : static_cast<Index>(static_cast<std::uint64_t>(a) >> b);
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    std::vector<Index> a = integers(broadcast(inputs.value(0), outputs[0].shape()));
    const std::vector<Index> b =
        integers(broadcast(inputs.value(last_input()), outputs[0].shape()));
    for (std::size_t i = 0; i < a.size(); ++i) a[i] = apply(inputs.dtype(0), a[i], b[i]);
    store(a, outputs[0]);
  }
};

struct BitCast final : Elementwise<BitCast> {
  DType target;

  explicit BitCast(Attributes& a) : target(dtype_numbered(a.integer("to"))) {}

  std::string describe() const override { return "BitCast"; }
  bool has_kernels_for(const Node& /*node*/) const override { return false; }

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    if (size_of(target) != size_of(inputs.dtype(0))) fail("the two types differ in size");
    return TensorTypes{{target, inputs.shape(0)}};
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    // A bool can hold no other bits than those of 0 and 1.
    const Tensor bits = target == DType::boolean ? inputs.value(0).cast(target) : inputs.value(0);
    copy_bytes(bits.bytes(), outputs[0].mutable_bytes().data());
  }
};

}  // namespace

Definitions logic_operators() {
  using enum BitFunction;
  using Kind = BinaryKind;
  return {
      {"And", bind<Logic, Kind::min>, always},
      {"BitCast", bind<BitCast>},
      {"BitShift", bind<Bitwise, left>},
      {"BitwiseAnd", bind<Bitwise, both>},
      {"BitwiseNot", bind<Bitwise, invert>},
      {"BitwiseOr", bind<Bitwise, either>},
      {"BitwiseXor", bind<Bitwise, differ>},
      {"Equal", bind<Compare, Kind::equal>, always},
      {"Greater", bind<Compare, Kind::less, true>, always},
      {"GreaterOrEqual", bind<Compare, Kind::less_or_equal, true>, always},
      {"IsInf", bind<IsInf>, always},
      {"IsNaN", bind<IsNaN>, always},
      {"Less", bind<Compare, Kind::less>, always},
      {"LessOrEqual", bind<Compare, Kind::less_or_equal>, always},
      {"Not", bind<Not>, always},
      {"Or", bind<Logic, Kind::max>, always},
      {"Shrink", bind<Shrink>, always},
      {"ThresholdedRelu", bind<ThresholdedRelu>, always},
      {"Where", bind<Where>, always},
      {"Xor", bind<Logic, Kind::not_equal>, always},
  };
}

}  // namespace tercel::onnx
