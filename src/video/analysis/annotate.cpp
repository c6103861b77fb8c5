#include "video/analysis/annotate.h"

#include "base/text.h"
#include "vision/draw.h"

namespace tercel::video {

std::string caption_of(const Object& object) {
  std::string words = object.id != 0 ? text("{} #{}", object.label, object.id) : object.label;
  for (const Classification& kind : object.classes) words += " " + kind.label;
  return words;
}

void annotate(Canvas canvas, const Findings& findings, const DrawOptions& style) {
  std::vector<Detection> detections;
  for (const Object& object : findings.objects) {
    detections.emplace_back(object).label = caption_of(object);
  }
  draw(canvas, detections, style);
  if (style.labels) draw(canvas, findings.classes);
}

}  // namespace tercel::video
