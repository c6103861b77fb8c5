#pragma once

#include "graph/graph.h"

namespace tercel {

/// The positions of input 0 along an axis at which input 1, a list of bools, is true. That gives a
/// tensor with spare rows its real size, which only the host can do.
struct KeepRows final : Operator {
  Index axis;

  explicit KeepRows(Index along) : axis(along) {}
  std::optional<TensorTypes> infer(const Operands& /*inputs*/) const override {
    return std::nullopt;
  }
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// The way back: input 0, of any number of rows along axis 0, at the start of a tensor of a fixed
/// type. Output 1 says which of its rows are real. The others hold anything.
struct AddSpareRows final : Operator {
  TensorType type;

  explicit AddSpareRows(TensorType room) : type(std::move(room)) {}
  Tensor flags_for(const Tensor& rows) const;
  std::optional<TensorTypes> infer(const Operands& /*inputs*/) const override {
    return TensorTypes{type, {DType::boolean, {type.shape[0]}}};
  }
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// Whether it only gives another shape to a tensor whose size depends on data, which copies
/// nothing.
bool only_reshapes_on_host(const Node& node);

}  // namespace tercel
