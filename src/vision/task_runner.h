#pragma once

#include "engine/recently_used.h"
#include "vision/heads/head.h"

namespace tercel {

/// One model with its head. It turns regions into results, at whatever sizes and batches they need.
class TaskRunner {
 public:
  TaskRunner(std::shared_ptr<LoadedModel> model, const PredictorOptions& options);
  TaskRunner(const TaskRunner&) = delete;
  TaskRunner& operator=(const TaskRunner&) = delete;

  std::vector<Result> run(std::span<const Region> regions);

  const std::string& path() const;
  const Head& head() const { return *head_; }
  const PredictorOptions& options() const { return options_; }
  InputSize usual_size() const { return outline_.allowed(head_->size); }
  const Labels& labels() const { return labels_; }
  const std::string& description() const { return description_; }

 private:
  /// The model, compiled for one size and batch. Its decoding may refer to its outline.
  struct Variant {
    Outline outline;
    Index batch = 1;
    Decoding decoding;
    std::optional<Pipeline> pipeline;
  };

  std::unique_ptr<Variant> compile(InputSize size, Index batch, Settings& settings) const;
  Variant& variant_for(InputSize size, Index batch);
  void run_at(InputSize size, std::span<const Region> regions, std::vector<Result>& results);

  std::shared_ptr<LoadedModel> model_;
  Outline outline_;
  const Head* head_;
  PredictorOptions options_;
  Labels labels_;
  std::string description_;
  RecentlyUsed<std::unique_ptr<Variant>> variants_{16};
};

}  // namespace tercel
