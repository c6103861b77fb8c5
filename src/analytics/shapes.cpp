#include "analytics/shapes.h"

#include <algorithm>
#include <limits>
#include <set>

#include "analytics/boxes.h"
#include "base/strings.h"

namespace tercel {
namespace {

/// Positive if `place` is on the right hand of one who walks from `a` to `b`, with y downwards.
float turn(Point a, Point b, Point place) {
  return (b.x - a.x) * (place.y - a.y) - (b.y - a.y) * (place.x - a.x);
}

Point between(Point a, Point b, float share) {
  return {std::lerp(a.x, b.x, share), std::lerp(a.y, b.y, share)};
}

/// How far along from `a` to `b` a place lies: 0 beside the one, and 1 beside the other.
float share_along(Point a, Point b, Point place) {
  const float dx = b.x - a.x, dy = b.y - a.y;
  const float length_squared = dx * dx + dy * dy;
  return length_squared > 0 ? ((place.x - a.x) * dx + (place.y - a.y) * dy) / length_squared : 0;
}

bool is_along_border(Point a, Point b, const Box& picture) {
  return std::max(a.x, b.x) < picture.x1 || std::min(a.x, b.x) > picture.x2 ||
         std::max(a.y, b.y) < picture.y1 || std::min(a.y, b.y) > picture.y2;
}

void check_shape(const char* kind, const std::string& name, std::span<const Point> points,
                 std::set<std::string>& names) {
  if (name.empty()) fail("a {} has no name; give it one", kind);
  if (!names.insert(name).second) fail("two {}s are named '{}'; rename one", kind, name);
  constexpr float furthest = 1e6;
  for (const auto [x, y] : points) {
    if (!(std::abs(x) <= furthest && std::abs(y) <= furthest)) {
      fail("the {} '{}' has the point {},{}, which is in no picture", kind, name, x, y);
    }
  }
}

bool has_area(std::span<const Point> corners) {
  for (std::size_t i = 2; i < corners.size(); ++i) {
    if (turn(corners[0], corners[i - 1], corners[i]) != 0) return true;
  }
  return false;
}

std::pair<std::string, std::vector<float>> parse_shape_words(std::string_view words,
                                                             const char* example) {
  const std::size_t sign = words.rfind('=');
  if (sign == std::string_view::npos) fail("'{}' has no name; write it as {}", words, example);
  std::vector<float> numbers;
  for (const std::string_view piece : split(words.substr(sign + 1), ",; \t[]()")) {
    numbers.push_back(parse_number<float>(piece));
  }
  return {std::string(trim(words.substr(0, sign))), numbers};
}

}  // namespace

float signed_distance(const Line& line, Point place) {
  return turn(line.from, line.to, place) / distance(line.from, line.to);
}

bool meets(const Line& line, Point start, Point end) {
  const float before = signed_distance(line, start), after = signed_distance(line, end);
  const Point crossing = between(start, end, before == after ? 0 : before / (before - after));
  const float share = share_along(line.from, line.to, crossing);
  return line.is_endless || (share >= 0 && share <= 1);
}

float signed_distance(const Zone& zone, Point place, const Box& picture) {
  bool is_inside = zone.is_inverse;
  float nearest = std::numeric_limits<float>::max();
  Point a = zone.corners.back();
  for (const Point b : zone.corners) {
    // Each edge that a ray to the right meets takes it in or out.
    if ((a.y > place.y) != (b.y > place.y) && (turn(a, b, place) > 0) == (b.y > a.y)) {
      is_inside = !is_inside;
    }
    if (!is_along_border(a, b, picture)) {
      const float share = std::clamp(share_along(a, b, place), 0.0F, 1.0F);
      nearest = std::min(nearest, distance(place, between(a, b, share)));
    }
    a = b;
  }
  return is_inside ? nearest : -nearest;
}

bool counts_class(const std::vector<int>& classes, int class_id) {
  return classes.empty() || std::ranges::count(classes, class_id) > 0;
}

bool is_near_a_border(const Counts& shapes, const Detection& object, float reach,
                      const Box& picture) {
  const Point place = foot_of(object.box);
  const auto is_near_line = [&](const Line& line) {
    const float share = share_along(line.from, line.to, place);
    const Point nearest =
        between(line.from, line.to, line.is_endless ? share : std::clamp(share, 0.0F, 1.0F));
    return counts_class(line.classes, object.class_id) && distance(place, nearest) <= reach;
  };
  const auto is_near_zone = [&](const Zone& zone) {
    return counts_class(zone.classes, object.class_id) &&
           std::abs(signed_distance(zone, place, picture)) <= reach;
  };
  return std::ranges::any_of(shapes.lines, is_near_line, &LineCounts::line) ||
         std::ranges::any_of(shapes.zones, is_near_zone, &ZoneCounts::zone);
}

void check_shapes(const AnalyticsOptions& shapes) {
  if (shapes.width < 0 || shapes.height < 0 || (shapes.width == 0) != (shapes.height == 0)) {
    fail("nothing is drawn on a picture of {}x{}; give its size", shapes.width, shapes.height);
  }
  std::set<std::string> line_names, zone_names;
  for (const Line& line : shapes.lines) {
    check_shape("line", line.name, std::array{line.from, line.to}, line_names);
    if (distance(line.from, line.to) == 0) {
      fail("the line '{}' starts where it ends; give two different points", line.name);
    }
  }
  for (const Zone& zone : shapes.zones) {
    check_shape("zone", zone.name, zone.corners, zone_names);
    if (!has_area(zone.corners)) {
      fail("the zone '{}' has no area; give three corners or more, not all in a row", zone.name);
    }
  }
}

std::vector<Point> points_of(std::span<const float> coordinates) {
  if (coordinates.size() % 2 != 0) {
    fail("it has {} numbers; give an x and a y for each point", coordinates.size());
  }
  std::vector<Point> points;
  for (std::size_t i = 0; i < coordinates.size(); i += 2) {
    points.push_back({coordinates[i], coordinates[i + 1]});
  }
  return points;
}

Line line_of(std::string name, std::span<const float> coordinates) {
  if (coordinates.size() != 4) {
    fail("it has {} numbers; give an x and a y for each of a line's two ends", coordinates.size());
  }
  return {std::move(name), {coordinates[0], coordinates[1]}, {coordinates[2], coordinates[3]}};
}

Line parse_line(std::string_view words) {
  auto [name, numbers] = parse_shape_words(words, "door=300,0,300,432");
  Line line = line_of(std::move(name), numbers);
  check_shapes({.lines = {line}});
  return line;
}

Zone parse_zone(std::string_view words) {
  auto [name, numbers] = parse_shape_words(words, "till=0,0,200,0,200,300,0,300");
  Zone zone{std::move(name), points_of(numbers)};
  check_shapes({.zones = {zone}});
  return zone;
}

}  // namespace tercel
