#pragma once

#include <functional>
#include <map>

#include "base/mapped_file.h"
#include "engine/model_file.h"
#include "passes/batch.h"
#include "tercel/engine.h"

namespace tercel {

using Shapes = std::map<std::string, Shape>;

/// In the metadata of a model that was quantised for timing alone. Loading one gives a note.
inline constexpr const char* made_up_ranges_key = "tercel.made_up_ranges";

/// An engine file keeps its build options in the model's metadata.
inline constexpr const char* precision_key = "tercel.precision";
inline std::string shape_key(const std::string& input) { return "tercel.shape." + input; }

/// A model as it was read and prepared, which knows of no device. It never changes.
class PreparedModel {
 public:
  /// Works on the prepared model before anything is compiled, and leaves it prepared.
  using Change = std::function<void(Model&)>;

  PreparedModel(const std::filesystem::path& path, const Options& options,
                const Change& change = {});

  const std::string& path() const { return path_; }
  const ModelFile& file() const { return file_; }
  const FileWatch& files() const { return files_; }
  const Model& model() const { return file_.model; }
  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  const std::vector<TensorInfo>& outputs() const { return outputs_; }

  /// What its user should be told: that it was repaired, that its ranges are made up.
  std::vector<std::string> notes() const;

  /// The position of an input. An empty name stands for the only one.
  std::size_t input_index(std::string_view name) const;

  /// The shape that the metadata records for an input: that for which the engine file was built.
  std::optional<Shape> built_shape(const std::string& input) const;

  /// The inputs' types, as Engine::input_shapes describes them.
  TensorTypes input_types(const Shapes& shapes, Index batch = 0) const;

  /// The lowered graph for inputs of these types. See `bound_rows` for what a GPU changes.
  BatchedGraph specialize(const TensorTypes& inputs, bool is_for_gpu = false) const;

  /// Writes an engine file that is built for `inputs`, unless they are empty.
  void save(const std::filesystem::path& path, bool overwrite, const TensorTypes& inputs,
            KernelCache::Entries entries) const;

 private:
  std::string path_;
  FileWatch files_;
  ModelFile file_;
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
};

}  // namespace tercel
