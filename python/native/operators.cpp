#include <cstring>

#include "arrays.h"
#include "base/dtype.h"
#include "tercel/operator.h"

namespace tercel::python {
namespace {

using NamedType = std::pair<std::string, Shape>;
using Compute = std::function<nb::list(nb::list inputs, nb::dict attributes)>;
using Infer = std::function<std::vector<NamedType>(nb::list inputs, nb::dict attributes)>;

nb::dict attributes_of(const OperatorCall& call) {
  const auto convert = []<class T>(const T& value) -> nb::object {
    if constexpr (std::is_same_v<T, TensorView>) {
      return copy_to_array(value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return to_str(value);
    } else {
      return nb::cast(value);
    }
  };
  nb::dict attributes;
  for (const auto& [name, value] : call.attributes) {
    attributes[to_str(name)] = std::visit(convert, value);
  }
  return attributes;
}

void register_functions(const std::string& domain, const std::string& name, const Compute& compute,
                        const Infer& infer) {
  UserOperator op;
  op.compute = [compute](const OperatorCall& call, const AddOutput& add_output) {
    const nb::gil_scoped_acquire acquired;
    nb::list inputs;  // Copies, which the function may change or keep.
    for (const TensorView& input : call.inputs) inputs.append(copy_to_array(input));
    const nb::list results = compute(inputs, attributes_of(call));
    for (const nb::handle result : results) {
      const auto [view, array] = borrow_array(result);
      void* output = add_output(view.dtype, view.shape);
      if (byte_size(view) > 0) std::memcpy(output, view.data, byte_size(view));
    }
  };
  if (infer) {
    op.infer = [infer](const OperatorCall& call) {
      const nb::gil_scoped_acquire acquired;
      nb::list inputs;
      for (const TensorView& input : call.inputs) {
        inputs.append(nb::make_tuple(to_string(input.dtype), input.shape));
      }
      std::vector<TensorView> outputs;
      for (const auto& [dtype, shape] : infer(inputs, attributes_of(call))) {
        outputs.push_back({nullptr, dtype_named(dtype), shape});
      }
      return outputs;
    };
  }
  register_operator(domain, name, std::move(op));
}

}  // namespace

void bind_operators(nb::module_& module) {
  module.def("register_operator", register_functions, nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none());
}

}  // namespace tercel::python
