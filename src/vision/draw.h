#pragma once

#include "tercel/predictor.h"
#include "vision/canvas.h"

namespace tercel {

Color color_of(int class_id, const DrawOptions& options);

void draw(Canvas& canvas, const Result& result, const DrawOptions& options = {});

void draw(Canvas& canvas, std::span<const Detection> detections, const DrawOptions& options);

/// A line for each, from the top left corner down.
void draw(Canvas& canvas, std::span<const Classification> classes);

}  // namespace tercel
