// Neighbouring samples of a bin share pixels. Their weights are added up along each axis first, so
// that each pixel is read once.

#include "ops/roi_align.h"

#include "cpu/kernels.h"

namespace tercel::cpu {
namespace {

struct AxisWeight {
  int position;
  float weight;
};

/// Lists from `list` on the pixels that the samples read along an axis, with their shares of the
/// mean.
std::span<const AxisWeight> axis_weights(const BinSamples& samples, AxisWeight* list) {
  std::size_t listed = 0;
  const auto add = [&](int position, float weight) {
    if (weight == 0) return;
    std::size_t i = listed > 2 ? listed - 2 : 0;
    while (i < listed && list[i].position != position) ++i;
    if (i == listed) list[listed++] = {position, 0};
    list[i].weight += weight / static_cast<float>(samples.count);
  };
  for (int sample = samples.first; sample < samples.last; ++sample) {
    if (!samples.is_near(sample)) continue;
    const auto [low, high, fraction] = samples.blend(sample);
    add(low, 1 - fraction);
    add(high, fraction);
  }
  return {list, listed};
}

class RoiAlignKernel final : public CpuKernel {
 public:
  RoiAlignKernel(const Target& target, const Node& node)
      : micro_(target.micro),
        rule_(node.as<RoiAlign>()->rule),
        images_(node.input(0)->view.value()),
        regions_(node.input(1)->view.value()),
        numbers_(node.input(2)->view.value()),
        output_(node.output()->view.value()),
        tasks_(task_count(target, output_.shape[0], 8 * node.output()->size())),
        rows_(scratch_plan.reserve<AxisWeight>(most_weights(2))),
        columns_(scratch_plan.reserve<AxisWeight>(most_weights(3))),
        terms_(scratch_plan.reserve<WeightedRow>(most_weights(2) * most_weights(3))) {}

  std::string name() const override { return "regions"; }

  void run(const Frame& frame) const override {
    frame.for_each(tasks_, [&](Index task, Scratch scratch) {
      const Range own = Range{0, output_.shape[0]}.part(task, tasks_);
      for (Index region = own.begin; region < own.end; ++region) run_region(frame, region, scratch);
    });
  }

 private:
  /// Adaptive samples ascend, so no pixel is listed twice.
  Index most_weights(int axis) const {
    return rule_.sampling_ratio > 0 ? Index{2} * rule_.sampling_ratio : images_.shape[axis];
  }

  void run_region(const Frame& frame, Index region, Scratch scratch) const {
    const Index number = frame.at<Index>(numbers_)[region * numbers_.strides[0]];
    if (number < 0 || number >= images_.shape[0]) {
      frame.fault = Fault::index_outside;
      return;
    }
    const float* image = frame.at(images_) + number * images_.strides[0];
    const float* corners = frame.at(regions_) + region * regions_.strides[0];
    const auto samples = [&](int axis, Index bin) {
      const Index next = regions_.strides[1];
      return BinSamples(rule_, corners[(3 - axis) * next], corners[(5 - axis) * next],
                        static_cast<int>(bin), static_cast<int>(output_.shape[axis]),
                        static_cast<int>(images_.shape[axis]));
    };
    WeightedRow* terms = terms_.in(scratch);
    for (Index down = 0; down < output_.shape[2]; ++down) {
      const auto rows = axis_weights(samples(2, down), rows_.in(scratch));
      float* line = frame.at(output_) + region * output_.strides[0] + down * output_.strides[2];
      for (Index across = 0; across < output_.shape[3]; ++across) {
        const auto columns = axis_weights(samples(3, across), columns_.in(scratch));
        Index count = 0;
        for (const auto& [y, share] : rows) {
          for (const auto& [x, weight] : columns)
            terms[count++] = {image + y * images_.strides[2] + x * images_.strides[3],
                              share * weight};
        }
        micro_.weighted_sum(terms, count, line + across * output_.strides[3], output_.shape[1]);
      }
    }
  }

  const Microkernels& micro_;
  RegionRule rule_;
  View images_;
  View regions_;
  View numbers_;
  View output_;
  Index tasks_;
  Slot<AxisWeight> rows_;
  Slot<AxisWeight> columns_;
  Slot<WeightedRow> terms_;
};

}  // namespace

std::unique_ptr<CpuKernel> compile_roi_align(const Target& target, const Node& node) {
  return std::make_unique<RoiAlignKernel>(target, node);
}

}  // namespace tercel::cpu
