// A max pool on bytes: down the columns into one padded row, and then along that. Padding is 0,
// which no byte is below.

#include "cpu/layers/layer.h"
#include "cpu/quantized/kernels.h"
#include "ops/pool.h"

namespace tercel::cpu {
namespace {

class BytePool final : public CpuKernel {
 public:
  BytePool(const Target& target, const Node& node)
      : bytes_(target.bytes),
        input_(node.input(0)->view.value()),
        output_(node.output()->view.value()),
        input_stride_(pixel_stride(node, *node.input(0))),
        output_stride_(pixel_stride(node, *node.output())),
        channels_(input_.shape[1]),
        rows_(node.as<Pool>()->window.resolve(input_.shape)[0]),
        columns_(node.as<Pool>()->window.resolve(input_.shape)[1]),
        width_(std::max(reach(columns_, {0, columns_.output}).size(),
                        columns_.pad_begin + columns_.input)),
        all_rows_(input_.shape[0] * rows_.output),
        tasks_(task_count(target, all_rows_, element_count(input_.shape) / 4)),
        padded_(scratch_plan.reserve<Byte>(width_ * channels_)),
        taps_(scratch_plan.reserve<const Byte*>(std::max(rows_.kernel, columns_.kernel))) {}

  std::string name() const override { return "pool on bytes"; }

  void run(const Frame& frame) const override {
    frame.for_each(tasks_, [&](Index task, Scratch scratch) {
      const Rows<Byte> padded{padded_.in(scratch), channels_};
      std::fill(padded[0], padded[width_], Byte{0});
      const Range own = Range{0, all_rows_}.part(task, tasks_);
      for (Index row = own.begin; row < own.end; ++row)
        pool_row(frame, row, padded, taps_.in(scratch));
    });
  }

 private:
  void pool_row(const Frame& frame, Index row, Rows<Byte> padded, const Byte** taps) const {
    const Byte* const image = frame.at<Byte>(input_) + row / rows_.output * input_.strides[0];
    const Index y = row % rows_.output;
    const Range inside = taps_within(rows_, y, {0, rows_.input});
    for (Index tap = inside.begin; tap < inside.end; ++tap)
      taps[tap] = image + position_of(rows_, y, tap) * input_.strides[2];
    bytes_.largest(taps + inside.begin, inside.size(), input_stride_,
                   {padded[columns_.pad_begin], channels_}, {columns_.input, channels_});

    for (Index tap = 0; tap < columns_.kernel; ++tap) taps[tap] = padded[tap * columns_.dilation];
    const Rows<Byte> pixels{frame.at<Byte>(output_), output_stride_};
    bytes_.largest(taps, columns_.kernel, columns_.stride * channels_,
                   {pixels[row * columns_.output], output_stride_}, {columns_.output, channels_});
  }

  const ByteKernels& bytes_;
  View input_;
  View output_;
  Index input_stride_;
  Index output_stride_;
  Index channels_;
  WindowAxis rows_;
  WindowAxis columns_;
  Index width_;     ///< Of the padded row.
  Index all_rows_;  ///< Of the output, through the batch.
  Index tasks_;
  Slot<Byte> padded_;
  Slot<const Byte*> taps_;
};

}  // namespace

std::unique_ptr<CpuKernel> compile_byte_pool(const Target& target, const Node& node) {
  return std::make_unique<BytePool>(target, node);
}

}  // namespace tercel::cpu
