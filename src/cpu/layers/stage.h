#pragma once

#include "cpu/layers/layer.h"

namespace tercel::cpu {

/// A node's layer, with the places of its tensors. A tensor inside a chain has no view.
class Stage {
 public:
  Stage(const Target& target, const Node& node, ScratchPlan& plan);

  const Layer& layer() const { return *layer_; }

  Source source(const Frame& frame) const;
  Destination destination(const Frame& frame) const;

  // Of the output. A linear layer has an image of one pixel for each row.
  Index images = 1;
  Index height = 1;
  Index width = 1;
  Index channels = 1;

 private:
  std::unique_ptr<Layer> layer_;
  std::optional<View> input_;
  std::optional<View> output_;
  std::optional<View> residual_;
  Source source_;   ///< Without its address.
  Destination to_;  ///< Likewise.
};

/// One layer, spread over the threads.
std::unique_ptr<CpuKernel> compile_whole(const Target& target, const Node& node);

/// A Resample whose output's channels need not be adjacent.
std::unique_ptr<CpuKernel> compile_resample_to_planes(const Target& target, const Node& node);

/// Layers that pass bands of rows on through rings, so that the tensors between them never exist.
std::unique_ptr<CpuKernel> compile_banded(const Target& target, Chain chain);

}  // namespace tercel::cpu
