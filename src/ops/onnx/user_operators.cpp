#include "ops/onnx/user_operators.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "tercel/operator.h"

namespace tercel {
namespace {

struct UserRegistry {
  std::mutex mutex;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const UserOperator>> operators;
};

/// Never destroyed: an operator may hold objects of an interpreter that has ended by then.
UserRegistry& user_registry() {
  static auto* const registry = new UserRegistry;
  return *registry;
}

std::shared_ptr<const UserOperator> find_user_operator(const NodeSource& source) {
  auto& [mutex, operators] = user_registry();
  const std::lock_guard lock(mutex);
  const auto found = operators.find({source.domain, source.op_type});
  return found != operators.end() ? found->second : nullptr;
}

class BoundUserOperator final : public Operator {
 public:
  explicit BoundUserOperator(onnx::Attributes& attributes)
      : user_(find_user_operator(attributes.source())) {
    for (const auto& [name, attribute] : attributes.source().attributes) {
      attributes.ignore({name});  // The user's function gets them all.
      attributes_[name] = std::visit([&](const auto& value) { return shown(value); }, attribute);
    }
  }

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    if (!user_->infer) return std::nullopt;
    TensorTypes types;
    for (const TensorView& output : user_->infer(call_on(inputs, false))) {
      types.push_back({output.dtype, output.shape});
    }
    return types;
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    std::size_t count = 0;
    user_->compute(call_on(inputs, true), [&](DType dtype, const Shape& shape) {
      const TensorType type{dtype, shape};
      if (!user_->infer) outputs.emplace_back(type);
      if (count == outputs.size() || outputs[count].type() != type) {
        fail("the operator gives {} as output {}, but announced {}; correct its shape rule",
             to_string(type), count,
             count < outputs.size() ? to_string(outputs[count].type()) : "no such output");
      }
      return outputs[count++].mutable_bytes().data();
    });
    if (count < outputs.size()) {
      fail("the operator gives {} of the {} outputs that it announced", count, outputs.size());
    }
  }

 private:
  template <class T>
  AttributeValue shown(const T& value) {
    return value;
  }
  AttributeValue shown(const Tensor& value) {
    return tensors_.emplace_back(value.aligned()).view();
  }
  static AttributeValue shown(const std::shared_ptr<const Graph>& /*value*/) {
    fail("a registered operator cannot take a graph as an attribute");
  }

  OperatorCall call_on(const Operands& inputs, bool with_data) const {
    OperatorCall call{.attributes = attributes_};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      call.inputs.push_back(!inputs.has(i) ? TensorView{.shape = {0}}
                            : with_data    ? inputs.value(i).view()
                                           : TensorView{nullptr, inputs.dtype(i), inputs.shape(i)});
    }
    return call;
  }

  std::shared_ptr<const UserOperator> user_;
  std::map<std::string, AttributeValue> attributes_;
  std::vector<Tensor> tensors_;  ///< What the views among the attributes show.
};

}  // namespace

const onnx::Definition* onnx::find_user_definition(const NodeSource& source) {
  static const Definition definition{"", onnx::bind<BoundUserOperator>};
  return find_user_operator(source) ? &definition : nullptr;
}

void register_operator(const std::string& domain, const std::string& name, UserOperator op) {
  // In any domain, since rewrites recognise nodes by this name alone.
  if (std::ranges::binary_search(onnx::definitions(), std::string_view(name), {},
                                 &onnx::Definition::name)) {
    fail("tercel has an operator named '{}'; give yours another name, in the model too", name);
  }
  if (!op.compute) fail("operator '{}' has no function to compute it", name);
  std::shared_ptr<const UserOperator> entry = std::make_shared<UserOperator>(std::move(op));
  auto& [mutex, operators] = user_registry();
  const std::lock_guard lock(mutex);
  operators[{domain == "ai.onnx" ? "" : domain, name}].swap(entry);
}

}  // namespace tercel
