#pragma once

// Reorders a layer's weights on the GPU, which takes a fraction of the time that uploading does.

#include "cuda/kernels/layer.h"

namespace tercel::cuda {

/// Weights as ONNX has them: [out_channels][group_inputs][taps].
struct PlainWeights {
  int out_channels;
  int group_outputs;
  int group_inputs;
  int taps;
};

inline constexpr std::int64_t zero_weight = -1;

/// Which of the plain weights is element `index` of those packed for the tensor cores.
TERCEL_HOST_DEVICE inline std::int64_t packed_source(const PlainWeights& plain,
                                                     const WeightLayout& layout, int index) {
  const int line = index / block_depth;
  const int column = line % layout.columns();
  const int block = line / layout.columns();
  const int piece = index % block_depth / 8 ^ column % 8;
  const int depth = block % layout.chunk_blocks.value() * block_depth + piece * 8 + index % 8;
  const int tap = depth >> layout.chunk_shift;
  const int chunk = block / layout.chunk_blocks.value();
  const int bundle = column / layout.bundle_columns;
  const int within = column % layout.bundle_columns;
  const int group = layout.group_columns;
  const int output = within / group * group + channel_of_column(within % group, group);
  const int channel = bundle * layout.bundle_outputs + output;
  const int input = (chunk << layout.chunk_shift) + depth % layout.chunk_channels() -
                    output / plain.group_outputs * plain.group_inputs;
  if (tap >= plain.taps || output >= layout.bundle_outputs || channel >= plain.out_channels ||
      input < 0 || input >= plain.group_inputs) {
    return zero_weight;
  }
  return (std::int64_t{channel} * plain.group_inputs + input) * plain.taps + tap;
}

/// The same for the FP32 kernel's order, [taps][group_inputs][out_channels].
TERCEL_HOST_DEVICE inline std::int64_t transposed_source(const PlainWeights& plain, int index) {
  const int depth = index / plain.out_channels;
  const std::int64_t channel = index % plain.out_channels;
  return (channel * plain.group_inputs + depth % plain.group_inputs) * plain.taps +
         depth / plain.group_inputs;
}

struct PackArguments {
  void* from;
  Element element;
  PlainWeights plain;
  WeightLayout layout;
  void* to;
  int count;
  int byte_inputs;  ///< For signed bytes: `plain.group_inputs` counts pairs of these.
  int* overflowed;  ///< Set if a finite weight is too large for a half.
};

Entry<PackArguments> pack_for_tensor_cores();
Entry<PackArguments> pack_pairs_of_bytes();
Entry<PackArguments> pack_for_fp32();

/// Keeps their order.
Entry<PackArguments> narrow_weights();

}  // namespace tercel::cuda
