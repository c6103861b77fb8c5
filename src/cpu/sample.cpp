// Sums of bilinear samples. Each sum lists the pixels that it reads, and then adds them up.

#include "cpu/kernels.h"
#include "ops/indexed.h"

namespace tercel::cpu {
namespace {

class SampleKernel final : public CpuKernel {
 public:
  SampleKernel(const Target& target, const Node& node)
      : micro_(target.micro),
        images_(node.input(0)->view.value()),
        points_(node.input(1)->view.value()),
        weights_(node.input(2) != nullptr ? node.input(2)->view : std::nullopt),
        output_(node.output()->view.value()),
        sums_(output_.shape[0] * output_.shape[1]),
        tasks_(task_count(target, sums_, 4 * points_.shape[2] * node.output()->size())),
        terms_(scratch_plan.reserve<WeightedRow>(4 * points_.shape[2])) {}

  std::string name() const override { return "sample"; }

  void run(const Frame& frame) const override {
    frame.for_each(tasks_, [&](Index task, Scratch scratch) {
      const Range own = Range{0, sums_}.part(task, tasks_);
      Index image = own.begin / output_.shape[1];
      Index point = own.begin % output_.shape[1];
      for (Index sum = own.begin; sum < own.end; ++sum) {
        const std::span terms(terms_.in(scratch),
                              list_terms(frame, image, point, terms_.in(scratch)));
        add_up(terms, frame.at(output_) + image * output_.strides[0] + point * output_.strides[1]);
        if (++point < output_.shape[1]) continue;
        point = 0;
        ++image;
      }
    });
  }

 private:
  /// Returns the end of the list.
  WeightedRow* list_terms(const Frame& frame, Index image, Index point, WeightedRow* next) const {
    const float* pixels = frame.at(images_) + image * images_.strides[0];
    const Index height = images_.shape[1];
    const Index width = images_.shape[2];
    for (Index sample = 0; sample < points_.shape[2]; ++sample) {
      const auto element = [&](const View& view) {
        return frame.at(view) + image * view.strides[0] + point * view.strides[1] +
               sample * view.strides[2];
      };
      const float x = element(points_)[0];
      const float y = element(points_)[points_.strides[3]];
      if (!(x > -1 && x < static_cast<float>(width) && y > -1 && y < static_cast<float>(height)))
        continue;
      const Index left = x < 0 ? -1 : static_cast<Index>(x);
      const Index top = y < 0 ? -1 : static_cast<Index>(y);
      const float across = x - static_cast<float>(left);
      const float down = y - static_cast<float>(top);
      const float scale = weights_ ? *element(*weights_) : 1;
      const auto add = [&](Index row, Index column, float share) {
        if (row < 0 || row >= height || column < 0 || column >= width || share * scale == 0) return;
        *next++ = {pixels + row * images_.strides[1] + column * images_.strides[2], share * scale};
      };
      add(top, left, (1 - down) * (1 - across));
      add(top, left + 1, (1 - down) * across);
      add(top + 1, left, down * (1 - across));
      add(top + 1, left + 1, down * across);
    }
    return next;
  }

  void add_up(std::span<const WeightedRow> terms, float* y) const {
    const Index channels = output_.shape[2];
    if (channels > 1 && images_.strides[3] == 1 && output_.strides[2] == 1) {
      return micro_.weighted_sum(terms.data(), std::ssize(terms), y, channels);
    }
    for (Index c = 0; c < channels; ++c) {
      float sum = 0;
      for (const auto& [row, weight] : terms) sum += weight * row[c * images_.strides[3]];
      y[c * output_.strides[2]] = sum;
    }
  }

  const Microkernels& micro_;
  View images_;
  View points_;
  std::optional<View> weights_;
  View output_;
  Index sums_;
  Index tasks_;
  Slot<WeightedRow> terms_;
};

}  // namespace

std::unique_ptr<CpuKernel> compile_sample(const Target& target, const Node& node) {
  return std::make_unique<SampleKernel>(target, node);
}

}  // namespace tercel::cpu
