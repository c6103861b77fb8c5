#pragma once

// A primitive is an operator that back ends have kernels for. Beside its shape rule and its
// reference, it states what the compiler must know of it, so that no pass lists primitives.

#include <functional>
#include <memory>
#include <string>

#include "graph/graph.h"

namespace tercel {

/// How the elements of a kernel's input or output must lie.
enum class Form : std::uint8_t {
  any,
  pixels,     ///< One axis is adjacent, and all the others together are evenly spaced.
  rows,       ///< The last axis is adjacent.
  matrix,     ///< One of the last two axes is adjacent.
  row_major,  ///< Dense.
  packed,     ///< It has no view: the kernel packs it from the constant.
};

/// How floats must be stored. Other types always keep their own.
enum class Floats : std::uint8_t {
  any,     ///< The kernel converts as it goes.
  native,  ///< As the back end stores activations.
  f32,
};

struct Need {
  Form form = Form::any;
  Floats floats = Floats::any;
  Index axis = 0;  ///< The adjacent one of `pixels`. May count from the end.
};

inline constexpr Need image_need{Form::pixels, Floats::native, 1};
inline constexpr Need rows_need{Form::rows, Floats::native};

/// How a batch passes through a primitive: where row i of axis 0 of its output comes from.
struct BatchRule {
  enum class Source : std::uint8_t {
    first_input,       ///< Row i of input 0. All rows share the other inputs.
    every_input,       ///< Row i of each input.
    broadcast_inputs,  ///< Row i of each input that has the output's rows. The rest are shared.
    reshaped,          ///< The elements keep their order, under a shape that the operator states.
    repeated,          ///< The input is broadcast, to a shape that the operator states.
  };

  Source source = Source::first_input;
  bool mixes_rows = false;  ///< It works along axis 0, so the above holds only behind a new axis.
};

class Primitive : public Operator {
 public:
  /// Its kind and its attributes, for `inspect --stage`: "Conv 3x3, strides 2x2, silu".
  virtual std::string describe() const = 0;

  // Each of the next is asked of a node of this operator whose types are fixed.

  /// Whether kernels exist for its types. Unless overridden, those are FP32 and FP16.
  virtual bool has_kernels_for(const Node& node) const;

  /// Unless overridden, kernels take any strides and stored types.
  virtual Need input_need(const Node& node, std::size_t /*index*/) const {
    return output_need(node);
  }
  virtual Need output_need(const Node& /*node*/) const { return {}; }

  virtual BatchRule batch_rule(const Node& node) const = 0;

  /// The same operator for operands that have one more axis in front, which it leaves alone. Null
  /// if there is none.
  virtual std::shared_ptr<const Primitive> behind_new_axis() const { return nullptr; }
};

/// A primitive whose inputs broadcast together, and each of whose results depends only on the
/// elements at its own position.
template <class Self>
class Elementwise : public Primitive {
 public:
  BatchRule batch_rule(const Node& /*node*/) const final {
    return {BatchRule::Source::broadcast_inputs};
  }
  std::shared_ptr<const Primitive> behind_new_axis() const final {
    return std::make_shared<Self>(static_cast<const Self&>(*this));
  }

 private:
  friend Self;
  Elementwise() = default;
};

/// A primitive that works along one axis, and treats the positions on the others alike and apart.
template <class Self, BatchRule::Source Rows = BatchRule::Source::first_input>
class OnAxis : public Primitive {
 public:
  Index axis;  ///< Not negative.

  BatchRule batch_rule(const Node& /*node*/) const final { return {Rows, axis == 0}; }
  std::shared_ptr<const Primitive> behind_new_axis() const final {
    auto moved = std::make_shared<Self>(static_cast<const Self&>(*this));
    ++moved->axis;
    return moved;
  }

 private:
  friend Self;
  explicit OnAxis(Index along = 0) : axis(along) {}
};

/// Whether kernels do arithmetic on floats of this type.
constexpr bool is_kernel_float(DType dtype) { return dtype == DType::f32 || dtype == DType::f16; }

/// Whether it is bool, or an integer type that fits the signed 64 bits in which kernels compute.
constexpr bool is_kernel_integer(DType dtype) { return !is_float(dtype) && dtype != DType::u64; }

constexpr bool is_kernel_type(DType dtype) {
  return is_kernel_float(dtype) || is_kernel_integer(dtype);
}

/// Whether the type of each input and output passes `test`.
bool all_types_are(const Node& node, bool (*test)(DType));

/// Its outputs, its operator and its inputs, on one line.
std::string print_node(const Node& node);

/// `lines_for`, if given, takes the place of a line from `print_node`.
std::string print_graph(const Graph& graph,
                        const std::function<std::string(const Node&)>& lines_for = {});

}  // namespace tercel
