#include "cascade_flags.h"

#include <utility>

namespace tercel::cli {
namespace {

void load_stage(CascadeStage& stage, ModelFlags flags) {
  flags.name = stage.name;
  flags.options.metadata = stage.settings;
  stage.purpose = purpose_of(stage.engine.emplace(flags.load()));
}

}  // namespace

void CascadeFlags::declare(CommandLine& line, ModelFlags& flags) {
  line.add({.names = "--classes",
            .value = "A,B",
            .help = "Keep only these, by label or number",
            .repeated = true},
           [this](const std::string& list) {
             std::ranges::move(parse_classes(list), std::back_inserter(classes_));
           });
  line.read_next_in_order();
  line.add({.names = "--then",
            .value = "MODEL",
            .help = "Run this on each object; the flags below are for the model that they follow",
            .repeated = true},
           [this, &flags](const std::string& model) {
             end_stage(flags);
             stages.push_back({model});
           });
  declare_selection(line, limits_);
}

void CascadeFlags::end_stage(ModelFlags& flags) {
  stages.back().settings = std::exchange(flags.options.metadata, {});
  stages.back().shapes = std::exchange(flags.shapes, {});
  stages.back().options = std::exchange(limits_, {});
}

void CascadeFlags::finish(ModelFlags& flags) {
  end_stage(flags);
  stages[0].name = flags.name;
  stages[0].options.classes = classes_;
}

void CascadeFlags::load(const ModelFlags& flags) {
  for (CascadeStage& stage : stages) load_stage(stage, flags);
  settle_limits(flags);
}

void CascadeFlags::settle_limits(const ModelFlags& flags) {
  for (std::size_t i = stages.size() - 1; i > 0; --i) {
    const PredictorOptions& given = stages[i].options;
    if (!given.threshold && !given.iou && !given.max_detections) continue;
    if (!stages[i].engine) load_stage(stages[i], flags);
    if (stages[i].purpose.finds_objects) continue;
    const auto pass_back = [&](auto limit) {
      if (stages[i].options.*limit)
        stages[i - 1].options.*limit = std::exchange(stages[i].options.*limit, std::nullopt);
    };
    pass_back(&PredictorOptions::threshold);
    pass_back(&PredictorOptions::iou);
    pass_back(&PredictorOptions::max_detections);
  }
}

}  // namespace tercel::cli
