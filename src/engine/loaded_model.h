#pragma once

#include "engine/plan_compiler.h"
#include "engine/program_cache.h"

namespace tercel {

/// What stands behind an Engine: a prepared model, joined to a compiler for its device and to the
/// programs compiled so far. Any thread may call anything.
class LoadedModel : public PreparedModel {
 public:
  LoadedModel(const std::filesystem::path& path, const Options& options, const Change& change = {});

  /// Engine::load, of a model that is changed first.
  static Engine load(const std::filesystem::path& path, const Options& options,
                     const Change& change) {
    return Engine(std::make_shared<LoadedModel>(path, options, change));
  }

  static const std::shared_ptr<LoadedModel>& of(const Engine& engine) { return engine.model_; }

  const Device& device() const { return compiler_.device(); }
  bool is_on_gpu() const { return device().is_gpu(); }
  std::string device_name() const { return compiler_.device_name(); }
  double device_start_seconds() const { return compiler_.device_start_seconds(); }

  BatchedGraph specialize(const TensorTypes& inputs) const {
    return PreparedModel::specialize(inputs, is_on_gpu());
  }

  /// Compiles, unless these types are among the last few.
  Program program_for(const TensorTypes& inputs);

  /// Uncached, for callers that have added to the graph that `specialize` gave.
  std::shared_ptr<const Plan> compile(Graph graph) { return compiler_.compile(std::move(graph)); }

  void note(const std::string& line) { notes_->give(line); }

  void save(const std::filesystem::path& path, bool overwrite) const {
    PreparedModel::save(path, overwrite, programs_.latest(), compiler_.entries());
  }

 private:
  std::shared_ptr<Notes> notes_;  ///< Plans, which may outlive this, give notes too.
  PlanCompiler compiler_;
  ProgramCache programs_;
};

}  // namespace tercel
