#include "tensor_files.h"

#include <algorithm>
#include <set>

#include "base/atomic_file.h"
#include "engine/measure.h"
#include "formats/npy.h"

namespace tercel::cli {
namespace {

/// A file name like the tensor's, which may hold anything, that is not yet `taken`.
std::string file_name(const std::string& tensor, std::set<std::string>& taken) {
  std::string stem = tensor.substr(0, 100);
  const auto is_unsafe = [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; };
  std::ranges::replace_if(stem, is_unsafe, '_');
  std::string name = stem + ".npy";
  for (int copy = 2; !taken.insert(lowercase(name)).second; ++copy) {
    name = text("{}_{}.npy", stem, copy);
  }
  return name;
}

}  // namespace

void declare_inputs(CommandLine& line, std::vector<std::string>& feeds) {
  line.add({"-i,--input", "NAME=FILE", "An .npy file for an input; the only one needs no name"},
           feeds);
}

std::vector<NamedTensor> read_inputs(const std::vector<std::string>& feeds) {
  std::vector<NamedTensor> tensors;
  for (const std::string& feed : feeds) {
    const auto parts = split_assignment(feed);
    const std::string& file = parts.second;
    tensors.emplace_back(parts.first, in_context(file, [&] { return read_npy(file); }));
  }
  return tensors;
}

std::vector<Tensor> given_or_seeded_inputs(const Engine& engine, const ModelFlags& flags,
                                           const std::vector<std::string>& feeds) {
  const std::vector<NamedTensor> given = read_inputs(feeds);
  Shapes shapes = flags.shapes;
  for (const auto& [name, tensor] : given) shapes[name] = tensor.shape();
  shapes = engine.input_shapes(shapes, flags.batch);
  TensorTypes types;
  for (const TensorInfo& input : engine.inputs())
    types.push_back({input.dtype, shapes[input.name]});
  std::vector<Tensor> inputs = random_inputs(types);
  for (const auto& [name, tensor] : given) inputs[engine.input_index(name)] = tensor;
  return inputs;
}

OutputFiles::OutputFiles(const Engine& engine, std::string folder, FileGuard& guard)
    : outputs_(engine.outputs()), folder_(std::move(folder)) {
  if (folder_.empty()) return;
  std::set<std::string> taken;
  for (const TensorInfo& output : outputs_) {
    files_.push_back(std::filesystem::path(folder_) / file_name(output.name, taken));
    guard.writes(files_.back());
  }
}

Json OutputFiles::write(std::span<const TensorView> outputs) const {
  if (!folder_.empty()) create_folder(folder_);
  Json reports = Json::array();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = outputs_[i].name;
    Json file;
    if (!folder_.empty()) {
      file = files_[i];
      write_atomically(files_[i], [&](std::ostream& out) { write_npy(outputs[i], out); });
    }
    reports.push_back({{"name", name},
                       {"file", file},
                       {"shape", outputs[i].shape},
                       {"dtype", std::string(to_string(outputs[i].dtype))}});
  }
  return reports;
}

}  // namespace tercel::cli
