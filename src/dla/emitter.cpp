#include "dla/emitter.h"

#include "ops/onnx/table.h"

namespace tercel::dla {

Value* Emitter::add(const char* op_type, const Values& inputs, StatedAttributes attributes) {
  Value* result = add_stated(op_type, inputs, std::move(attributes));
  Node& node = *result->producer;
  node.op = onnx::bind_operator(node.source, 1);
  result->type = node.op->infer(node.operands()).value().front();
  return result;
}

}  // namespace tercel::dla
