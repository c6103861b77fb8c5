#pragma once

// What is drawn beside boxes and words.

#include "vision/canvas.h"

namespace tercel {

/// Blended, with an outline.
void draw_mask(Canvas& canvas, const Mask& mask, Color color);

/// The skeleton of as many keypoints, if there is a known one, and the points that are sure enough.
void draw_keypoints(Canvas& canvas, std::span<const Keypoint> keypoints, const Box& box,
                    Color color);

/// The map of a segmenter, a matting model or a depth estimator.
void draw_map(Canvas& canvas, const Result& result, const DrawOptions& options);

/// Whether a segmenter's class is left uncoloured.
bool is_background(const std::string& label);

}  // namespace tercel
