// Sums of bilinear samples. Each sum lists the pixels that it reads, and then adds them up.

#include "cpu/kernels.h"
#include "ops/indexed.h"

namespace tercel::cpu {
namespace {

/// One image, [height, width, channels].
struct SampledImage {
  const float* pixels;
  Index height;
  Index width;
  Index row_stride;
  Index pixel_stride;

  /// Lists the pixels around a point from `next` on, and returns the end of the list.
  WeightedRow* add_terms(float x, float y, float scale, WeightedRow* next) const {
    if (!(x > -1 && x < static_cast<float>(width) && y > -1 && y < static_cast<float>(height)))
      return next;
    const Index left = x < 0 ? -1 : static_cast<Index>(x);
    const Index top = y < 0 ? -1 : static_cast<Index>(y);
    const float across = x - static_cast<float>(left);
    const float down = y - static_cast<float>(top);
    const bool is_inside = left >= 0 && top >= 0 && left + 1 < width && top + 1 < height;
    const auto add = [&](Index row, Index column, float share) {
      if (!is_inside && (row < 0 || row >= height || column < 0 || column >= width)) return;
      if (share * scale != 0)
        *next++ = {pixels + row * row_stride + column * pixel_stride, share * scale};
    };
    add(top, left, (1 - down) * (1 - across));
    add(top, left + 1, (1 - down) * across);
    add(top + 1, left, down * (1 - across));
    add(top + 1, left + 1, down * across);
    return next;
  }
};

/// The points of one image, or their weights: [sums, samples of a sum].
struct PerSample {
  const float* data = nullptr;
  Index sum_stride = 0;
  Index sample_stride = 0;

  PerSample() = default;
  PerSample(const Frame& frame, const View& view, Index image)
      : data(frame.at(view) + image * view.strides[0]),
        sum_stride(view.strides[1]),
        sample_stride(view.strides[2]) {}

  const float* at(Index sum, Index sample) const {
    return data + sum * sum_stride + sample * sample_stride;
  }
};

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
    const Index per_image = output_.shape[1];
    frame.for_each(tasks_, [&](Index task, Scratch scratch) {
      const Range own = Range{0, sums_}.part(task, tasks_);
      for (Index image = own.begin / per_image; image * per_image < own.end; ++image) {
        const Index first = image * per_image;
        run_image(frame, image,
                  {std::max<Index>(own.begin - first, 0), std::min(own.end - first, per_image)},
                  terms_.in(scratch));
      }
    });
  }

 private:
  void run_image(const Frame& frame, Index index, Range sums, WeightedRow* terms) const {
    const SampledImage image{frame.at(images_) + index * images_.strides[0], images_.shape[1],
                             images_.shape[2], images_.strides[1], images_.strides[2]};
    const PerSample points(frame, points_, index);
    const PerSample weights = weights_ ? PerSample(frame, *weights_, index) : PerSample();
    const Index samples = points_.shape[2];
    const Index y_offset = points_.strides[3];
    const Rows<float> output{frame.at(output_) + index * output_.strides[0], output_.strides[1]};
    for (Index sum = sums.begin; sum < sums.end; ++sum) {
      WeightedRow* end = terms;
      for (Index sample = 0; sample < samples; ++sample) {
        const float* point = points.at(sum, sample);
        const float scale = weights.data != nullptr ? *weights.at(sum, sample) : 1;
        end = image.add_terms(point[0], point[y_offset], scale, end);
      }
      add_up({terms, end}, output[sum]);
    }
  }

  void add_up(std::span<const WeightedRow> terms, float* y) const {
    const Index channels = output_.shape[2];
    const Index from_step = images_.strides[3];
    const Index to_step = output_.strides[2];
    if (channels > 1 && from_step == 1 && to_step == 1)
      return micro_.weighted_sum(terms.data(), std::ssize(terms), y, channels);
    for (Index c = 0; c < channels; ++c) {
      float sum = 0;
      for (const auto& [row, weight] : terms) sum += weight * row[c * from_step];
      y[c * to_step] = sum;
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
