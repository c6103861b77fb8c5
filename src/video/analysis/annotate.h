#pragma once

#include "vision/canvas.h"

namespace tercel::video {

/// "car #3 sedan": a row's label, its id, and its text or the classes that were found for it.
std::string caption_of(const Result& result, std::size_t row);

/// As `draw`, but a plain box has its class's colour even if it is tracked, as in DeepStream.
void annotate(Canvas canvas, const Result& result, DrawOptions style);

}  // namespace tercel::video
