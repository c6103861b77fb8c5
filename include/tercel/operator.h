#pragma once

// Operators of the user's own, which run on the host.

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "tercel/error.h"
#include "tercel/tensor.h"

namespace tercel {

using AttributeValue = std::variant<std::int64_t, float, std::string, std::vector<std::int64_t>,
                                    std::vector<float>, std::vector<std::string>, TensorView>;

/// One node of a model, as its operator sees it.
struct OperatorCall {
  /// In host memory. One that the node leaves out has no data and the shape {0}.
  std::vector<TensorView> inputs;
  std::map<std::string, AttributeValue> attributes;
};

/// Gives zeroed memory for the next output.
using AddOutput = std::function<void*(DType dtype, const Shape& shape)>;

/// Any thread may call these, also while compiling, when the inputs are constants.
struct UserOperator {
  /// Calls `add_output` for each output in turn, and fills what that returns.
  std::function<void(const OperatorCall& call, const AddOutput& add_output)> compute;

  /// The outputs' types and shapes, as views without data. The inputs have none here either. Leave
  /// it empty only if the shapes depend on the data: what follows the node then runs slowly.
  std::function<std::vector<TensorView>(const OperatorCall& call)> infer;
};

/// Makes models that are loaded from now on use `op` for nodes of this domain and type. ONNX's own
/// domain is "". Fails if tercel has an operator of that name.
void register_operator(const std::string& domain, const std::string& name, UserOperator op);

}  // namespace tercel
