#pragma once

#include "tercel/predictor.h"

namespace tercel {

/// What lies between `corners`, as a picture of its own: OpenCV's `warpPerspective` with bicubic
/// weights and the edges repeated. The corners are pixels' indices, clockwise from the top left.
Image straightened(const ImageView& image, const Quad& corners, int width, int height);

}  // namespace tercel
