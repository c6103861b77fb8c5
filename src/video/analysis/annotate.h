#pragma once

#include "video/analysis/findings.h"
#include "vision/canvas.h"

namespace tercel::video {

/// "car #3 sedan": an object's label, its id and its classes.
std::string caption_of(const Object& object);

void annotate(Canvas canvas, const Findings& findings, const DrawOptions& style);

}  // namespace tercel::video
