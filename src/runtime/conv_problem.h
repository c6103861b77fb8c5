#pragma once

#include "graph/graph.h"
#include "ops/functions.h"
#include "ops/primitive.h"
#include "ops/window.h"

namespace tercel {

struct Conv;

/// A Conv or Linear node as kernels see it. A Linear is a 1x1 convolution over `batch` images of
/// one pixel.
struct ConvProblem {
  Index batch = 1;
  Index in_channels = 1;
  Index out_channels = 1;
  Index groups = 1;
  WindowAxis rows;
  WindowAxis columns;
  Epilogue epilogue;
  Tensor weights;  ///< [out, in / groups, rows, columns], of any float type, perhaps unaligned.
  Tensor bias;     ///< f32 [out], zeros if the node has none.

  /// Nothing unless `node` is a two-dimensional Conv or a Linear, on f32 or f16, with constant
  /// weights and bias.
  static std::optional<ConvProblem> of(const Node& node);

  /// For a node with the inputs of such a Conv.
  static ConvProblem of(const Conv& conv, const Node& node);

  Index taps() const { return rows.kernel * columns.kernel; }
  Index output_pixels() const { return batch * rows.output * columns.output; }
  bool is_depthwise() const {
    return groups > 1 && groups == in_channels && groups == out_channels;
  }

  /// Whether each output pixel reads just the input pixel at its own position.
  bool is_one_by_one() const;
};

/// Elements from one pixel to the next in a view whose `channel_axis` is adjacent and whose pixels
/// are evenly spaced in row-major order; nothing for any other. With one pixel, its channel count.
std::optional<Index> pixel_stride(const Layout& view, Index channel_axis);

/// The same for an input or the output of a compiled Conv, Linear, Pool or Resample node.
Index pixel_stride(const Node& node, const Value& value);

}  // namespace tercel
