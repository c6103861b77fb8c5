#pragma once

// The geometry of lines and zones, and how people type them.

#include <string_view>

#include "tercel/analytics.h"

namespace tercel {

/// From a place to the line or its extension: positive on the side that "in" leads to.
float signed_distance(const Line& line, Point place);

/// Whether a step that starts or ends on the line's extension, or crosses it, meets the line
/// itself.
bool meets(const Line& line, Point start, Point end);

/// From a place to the zone's nearest edge: positive inside. An edge along the border of `picture`
/// does not count, since no object is seen beyond it.
float signed_distance(const Zone& zone, Point place, const Box& picture);

/// `classes` are a line's or a zone's.
bool counts_class(const std::vector<int>& classes, int class_id);

/// Whether an object stands within `reach` of a line, or of the edge of a zone, that counts it.
bool is_near_a_border(const Counts& shapes, const Detection& object, float reach,
                      const Box& picture);

/// Fails for a line without length, a zone without area, or two of a kind with one name.
void check_shapes(const AnalyticsOptions& shapes);

/// From an x and a y for each point.
std::vector<Point> points_of(std::span<const float> coordinates);

Line line_of(std::string name, std::span<const float> coordinates);

/// From "NAME=X,Y,X,Y".
Line parse_line(std::string_view words);

/// From "NAME=X,Y,X,Y,X,Y...".
Zone parse_zone(std::string_view words);

}  // namespace tercel
