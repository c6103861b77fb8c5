#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "base/mapped_file.h"
#include "base/tensor.h"
#include "formats/onnx/message.h"

namespace tercel::onnx {

/// Turns TensorProto messages into tensors that point into their files where they can.
class TensorReader {
 public:
  /// External data is looked for beside `path`, and refused if that is empty.
  TensorReader(std::shared_ptr<const MappedFile> file, std::filesystem::path path)
      : file_(std::move(file)), path_(std::move(path)) {}

  Tensor read(const Message& message);
  Tensor read_sparse(const Message& message);

 private:
  Tensor read_as(const Message& message, const TensorType& type);
  Tensor read_external(const Message& message, const TensorType& type);
  std::shared_ptr<const MappedFile> open_beside_model(const std::string& location);

  std::shared_ptr<const MappedFile> file_;
  std::filesystem::path path_;
  std::map<std::string, std::shared_ptr<const MappedFile>> external_files_;
};

}  // namespace tercel::onnx
