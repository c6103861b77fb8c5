#pragma once

// The three ways in which networks give a mask for each box.

#include "vision/heads/boxes.h"

namespace tercel {

/// What a family blends between a map's cells. Outlines differ by a fraction of a cell.
enum class Blended : std::uint8_t { logits, probabilities };

/// As weights for `prototypes`, [B, P, h, w]. A mask is where their sum is positive, within the
/// box. An object whose mask is empty is dropped. `in_graph` is the weights, [B, M, P], or null.
AddDetails add_mixed_masks(HeadBuilder& builder, const BoxRows& weights, Value* in_graph,
                           Value* prototypes, Blended blended);

/// As a map of `cells` over the whole input.
AddDetails add_picture_masks(const BoxRows& maps, InputSize cells, float level);

/// As a map of `cells` over the box alone.
AddDetails add_box_masks(const BoxRows& maps, InputSize cells, float level);

}  // namespace tercel
