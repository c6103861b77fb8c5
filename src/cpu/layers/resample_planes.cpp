// A resampling whose output has any layout, such as a segmenter's maps. Rows are turned into planes
// before they are blended with each other, while there are fewer of them.

#include "cpu/blocks.h"
#include "cpu/layers/row_pair.h"
#include "cpu/layers/stage.h"
#include "ops/resample.h"

namespace tercel::cpu {
namespace {

class ResampleToPlanes final : public CpuKernel {
 public:
  ResampleToPlanes(const Target& target, const Node& node)
      : micro_(target.micro),
        op_(*node.as<Resample>()),
        input_(node.input(0)->view.value()),
        output_(node.output()->view->with(node.output()->view->transposed({0, 2, 1, 3}))),
        channels_(std::min(input_.shape[1], micro_.lanes)),
        width_(std::ssize(op_.columns)),
        groups_(ceil_div(input_.shape[1], channels_)),
        rows_(input_.shape[0] * groups_ * std::ssize(op_.rows)),
        tasks_(task_count(target, rows_, node.output()->size())),
        spare_(scratch_plan.reserve(channels_ * width_)),
        held_(scratch_plan.reserve(2 * channels_ * width_)) {}

  std::string name() const override { return "resample to planes"; }

  void run(const Frame& frame) const override {
    frame.for_each(tasks_, [&](Index task, Scratch scratch) {
      RowPair held({held_.in(scratch), width_}, channels_);
      const Range rows = Range{0, rows_}.part(task, tasks_);
      for (Index row = rows.begin; row < rows.end; ++row)
        make_row(frame, row, held, spare_.in(scratch));
    });
  }

 private:
  /// Rows are numbered through each group of channels, and groups through the batch.
  void make_row(const Frame& frame, Index row, RowPair& held, float* spare) const {
    const Index y = row % std::ssize(op_.rows);
    const Index group = row / std::ssize(op_.rows);
    const Index image = group / groups_;
    const Index channel = group % groups_ * channels_;
    const Extent extent{std::min(channels_, input_.shape[1] - channel), width_};
    const auto source_of = [&](Index input_row) {
      return frame.at(input_) + image * input_.strides[0] + input_row * input_.strides[2] + channel;
    };
    const auto make = [&](const float* source, Rows<float> planes) {
      micro_.resample(op_.columns.data(), {source, input_.strides[3]}, {spare, channels_},
                      {width_, extent.rows});
      micro_.copy({spare, 1, channels_}, planes, extent);
    };

    const ResampleTap& tap = op_.rows[y];
    const Shape& strides = output_.strides;
    const Block output(frame, output_, image * strides[0] + y * strides[1] + channel * strides[2],
                       extent);
    const Rows<const float> upper = held.upper(source_of(tap.low), make);
    if (tap.fraction == 0) return output.write(micro_, upper);
    const Rows<const float> lower = held.lower(source_of(tap.high), make);
    const Rows<float> blended = output.place(spare);
    micro_.blend(tap.fraction, upper, lower, blended, extent);
    output.write(micro_, blended);
  }

  const Microkernels& micro_;
  Resample op_;
  View input_;
  View output_;     ///< As [images, rows, channels, columns].
  Index channels_;  ///< In a group.
  Index width_;
  Index groups_;  ///< In an image.
  Index rows_;
  Index tasks_;
  Slot<float> spare_;
  Slot<float> held_;
};

}  // namespace

std::unique_ptr<CpuKernel> compile_resample_to_planes(const Target& target, const Node& node) {
  return std::make_unique<ResampleToPlanes>(target, node);
}

}  // namespace tercel::cpu
