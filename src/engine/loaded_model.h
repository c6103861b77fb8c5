#pragma once

#include <mutex>
#include <set>

#include "engine/device.h"
#include "engine/model_file.h"
#include "engine/recently_used.h"
#include "engine/user_cache.h"
#include "passes/batch.h"
#include "runtime/plan.h"
#include "tercel/engine.h"

namespace tercel {

/// How a model runs on inputs of given types: one plan, once or slice by slice.
struct Program {
  TensorTypes inputs;
  std::shared_ptr<const Plan> plan;
  Index slices = 1;  ///< See BatchedGraph.
};

using Shapes = std::map<std::string, Shape>;

/// In the metadata of a model that was quantised for timing alone. Loading one gives a note.
inline constexpr const char* made_up_ranges_key = "tercel.made_up_ranges";

/// What stands behind an Engine: a prepared model, its back end, and the plans compiled so far.
/// Any thread may call anything.
class LoadedModel {
 public:
  /// Works on the prepared model before anything is compiled, and leaves it prepared.
  using Change = std::function<void(Model&)>;

  LoadedModel(const std::filesystem::path& path, Options options, const Change& change = {});

  /// Engine::load, of a model that is changed first.
  static Engine load(const std::filesystem::path& path, const Options& options,
                     const Change& change) {
    return Engine(std::make_shared<LoadedModel>(path, options, change));
  }

  static const std::shared_ptr<LoadedModel>& of(const Engine& engine) { return engine.model_; }

  const std::string& path() const { return path_; }
  const Model& model() const { return file_.model; }
  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  const std::vector<TensorInfo>& outputs() const { return outputs_; }
  std::optional<int> gpu() const { return device_.gpu; }
  bool is_on_gpu() const { return device_.gpu.has_value(); }
  std::string device_name() const;

  /// How long the device took to start, which no model can make shorter.
  double device_start_seconds() const { return device_start_seconds_; }

  /// The position of an input. An empty name stands for the only one.
  std::size_t input_index(std::string_view name) const;

  /// The shape that the metadata records for an input: that for which the engine file was built.
  std::optional<Shape> built_shape(const std::string& input) const;

  /// The inputs' types, as Engine::compile describes them. A `batch` other than 0 replaces the
  /// first size of those that `shapes` does not name.
  TensorTypes input_types(const Shapes& shapes, Index batch = 0) const;

  /// Compiles, unless these types are among the last few.
  Program program_for(const TensorTypes& inputs);

  /// The two halves of that, uncached, for callers that add to the lowered graph in between.
  BatchedGraph specialize(const TensorTypes& inputs) const;
  std::shared_ptr<const Plan> compile(Graph graph);

  /// Passes a line to Options::on_note, unless it has been passed before.
  void note(const std::string& line);

  void save(const std::filesystem::path& path, bool overwrite);

 private:
  DType choose_gpu_dtype();
  void report_fallback(const Plan& plan);

  std::string path_;
  Options options_;
  ModelFile file_;
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  Device device_;
  double device_start_seconds_ = 0;
  std::optional<UserCache> user_cache_;
  std::shared_ptr<KernelCache> kernels_;
  std::shared_ptr<Backend> backend_;

  std::recursive_mutex mutex_;  ///< Guards the back end and all below.
  RecentlyUsed<Program> programs_{16};
  TensorTypes last_compiled_;
  std::size_t entries_in_user_cache_ = 0;
  std::set<std::string> notes_given_;
};

}  // namespace tercel
