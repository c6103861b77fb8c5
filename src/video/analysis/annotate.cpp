#include "video/analysis/annotate.h"

#include "base/text.h"
#include "vision/draw.h"

namespace tercel::video {

std::string caption_of(const Result& result, std::size_t row) {
  std::string words = result.labels[row];
  if (!result.ids.empty()) words += text(" #{}", result.ids[row]);
  if (!result.texts.empty()) words += text(" '{}'", result.texts[row]);
  if (result.found.empty()) return words;
  for (const Result& finding : result.found[row]) {
    for (std::size_t i = 0; i < finding.labels.size(); ++i) words += " " + caption_of(finding, i);
  }
  return words;
}

void annotate(Canvas canvas, const Result& result, DrawOptions style) {
  if (result.task == Task::classify && !style.labels) return;
  if (result.task == Task::detect && style.colors.empty()) style.colors = {color_of(0, {})};
  draw(canvas, result, style);
}

}  // namespace tercel::video
