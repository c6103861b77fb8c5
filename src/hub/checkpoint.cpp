#include "hub/checkpoint.h"

#include <cstring>

#include "base/error.h"
#include "base/json.h"
#include "base/mapped_file.h"

namespace tercel::hub {

// The file is the length of a JSON table, that table, and then the tensors' bytes.
Checkpoint::Checkpoint(const std::filesystem::path& path) {
  const auto file = MappedFile::open(path);
  std::string_view rest = file->chars();
  const auto require = [](bool holds) {
    if (!holds) fail("the safetensors file is damaged or cut short");
  };
  std::uint64_t length = 0;
  require(rest.size() >= sizeof(length));
  std::memcpy(&length, rest.data(), sizeof(length));
  rest.remove_prefix(sizeof(length));
  require(length <= rest.size());
  const Json table = parse_json(rest.substr(0, length));
  rest.remove_prefix(length);

  for (const auto& [name, entry] : table.items()) {
    if (member(entry, "dtype") != "F32") continue;
    TensorType type;
    for (const Json& size : member(entry, "shape")) type.shape.push_back(as_integer(size));
    require(!member(entry, "data_offsets").empty());
    const Index start = as_integer(member(entry, "data_offsets").front());
    require(start >= 0 && start <= std::ssize(rest) - type.byte_size());
    tensors_[name] = Tensor(type, rest.data() + start, file);
  }
}

const Tensor& Checkpoint::at(const std::string& name, Index rank) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end() || found->second.rank() != rank) {
    fail("the checkpoint has no float32 '{}' of rank {}; export the model to ONNX", name, rank);
  }
  return found->second;
}

}  // namespace tercel::hub
