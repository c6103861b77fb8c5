#pragma once

#include <optional>
#include <vector>

#include "base/tensor.h"

namespace tercel {

/// What is known about one input of an operator.
struct Operand {
  std::optional<TensorType> type;  ///< Empty for an optional input that was left out.
  Tensor value;                    ///< Absent while compiling, unless the input is a constant.
};

/// An operator's inputs, by position.
class Operands {
 public:
  explicit Operands(std::vector<Operand> operands) : operands_(std::move(operands)) {}

  /// With every value known. An absent tensor stands for an input that was left out.
  static Operands of(const std::vector<Tensor>& values);

  std::size_t size() const { return operands_.size(); }
  bool has(std::size_t index) const { return index < size() && operands_[index].type; }
  bool is_known(std::size_t index) const { return has(index) && operands_[index].value; }

  /// These fail if the input was left out, so a malformed node needs no check of its own.
  const TensorType& type(std::size_t index) const;
  const Shape& shape(std::size_t index) const { return type(index).shape; }
  DType dtype(std::size_t index) const { return type(index).dtype; }
  const Tensor& value(std::size_t index) const;

 private:
  std::vector<Operand> operands_;
};

using TensorTypes = std::vector<TensorType>;

/// The one definition of an operator: its attributes (as members), its shape rule and its
/// reference kernel. The reference folds constants, judges fast kernels, and runs where there is
/// no fast kernel. Operators are immutable once a node holds them.
class Operator {
 public:
  virtual ~Operator() = default;

  /// Checks the inputs and gives the outputs' types, or nothing if they depend on values that are
  /// not known.
  virtual std::optional<TensorTypes> infer(const Operands& inputs) const = 0;

  /// Computes the outputs from aligned inputs that `infer` has accepted. `outputs` holds zeroed
  /// tensors of the inferred types, to fill or replace; it is empty if `infer` gave nothing.
  virtual void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const = 0;
};

/// Infers, allocates and evaluates: runs `op` on known inputs of any alignment.
std::vector<Tensor> evaluate(const Operator& op, std::vector<Tensor> inputs);

}  // namespace tercel
