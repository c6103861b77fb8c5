#pragma once

// PP-OCR: one model finds lines of text, another may tell which are upside down, and a third reads
// them. The numbers are RapidOCR's.

#include <cmath>

#include "vision/heads/dense.h"

namespace tercel {

inline constexpr Conventions text_conventions{
    .channels = "bgr", .mean = "127.5", .std = "127.5", .pad = "127.5"};

inline float distance(Point a, Point b) { return std::hypot(a.x - b.x, a.y - b.y); }

}  // namespace tercel
