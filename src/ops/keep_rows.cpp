#include "ops/keep_rows.h"

#include <algorithm>

#include "base/copy_bytes.h"
#include "ops/reference.h"

namespace tercel {

void KeepRows::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Tensor& all = inputs.value(0);
  const std::span<const bool> is_kept = inputs.value(1).values<bool>();
  const Lines lines(all.shape(), axis);
  TensorType type = all.type();
  type.shape[axis] = std::ranges::count(is_kept, true);
  Tensor kept(type);
  const Index row_bytes = lines.inner * size_of(type.dtype);
  std::byte* to = kept.mutable_bytes().data();
  for (Index row = 0; row < lines.outer * lines.length; ++row) {
    if (is_kept[row % lines.length])
      to = std::copy_n(all.bytes().data() + row * row_bytes, row_bytes, to);
  }
  outputs = {kept};
}

Tensor AddSpareRows::flags_for(const Tensor& rows) const {
  if (std::ssize(rows.bytes()) > type.byte_size() || rows.shape()[0] > type.shape[0])
    fail(ErrorKind::internal, "{} is past its bound, {}", to_string(rows.type()), to_string(type));
  Tensor flags({DType::boolean, {type.shape[0]}});
  std::fill_n(flags.mutable_values<bool>().begin(), rows.shape()[0], true);
  return flags;
}

void AddSpareRows::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  outputs[1] = flags_for(inputs.value(0));
  copy_bytes(inputs.value(0).bytes(), outputs[0].mutable_bytes().data());
}

bool only_reshapes_on_host(const Node& node) {
  return node.is_one_of("Flatten Identity Reshape Squeeze Unsqueeze") && node.input(0) != nullptr &&
         !node.input(0)->type;
}

}  // namespace tercel
