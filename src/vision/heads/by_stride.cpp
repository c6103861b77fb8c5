#include "vision/heads/by_stride.h"

#include <algorithm>
#include <map>

namespace tercel {

std::optional<StridedOutputs> StridedOutputs::of(const Outline& outline) {
  std::map<Index, std::vector<std::size_t>, std::greater<>> by_rows;
  for (std::size_t i = 0; i < outline.outputs.size(); ++i) {
    const Shape& shape = outline.outputs[i].shape;
    if (shape.size() < 2 || shape.size() > 3 || std::ranges::min(shape) < 1) return std::nullopt;
    by_rows[element_count(shape) / shape.back()].push_back(i);
  }
  if (by_rows.size() < 2 || by_rows.size() > 5) return std::nullopt;

  StridedOutputs found;
  Index stride = 8;
  for (const auto& [rows, outputs] : by_rows) {
    CellGrid grid{ceil_div(outline.height, stride), ceil_div(outline.width, stride)};
    grid.anchors = rows == 2 * grid.size() ? 2 : 1;
    Shape widths;
    for (const std::size_t output : outputs) widths.push_back(outline.outputs[output].shape.back());
    if (rows != grid.size() || (stride > 8 && widths != found.widths)) return std::nullopt;
    found.widths = widths;
    found.grids.push_back(grid);
    found.outputs_.push_back(outputs);
    stride *= 2;
  }
  return found;
}

Value* StridedOutputs::joined(HeadBuilder& builder, std::size_t position) const {
  Values parts;
  for (std::size_t i = 0; i < grids.size(); ++i) {
    Value* part = builder.output(outputs_[i].at(position));
    const Index rows = grids[i].size();
    const Index batch = part->size() / (rows * widths[position]);
    parts.push_back(builder.reshape(part, {batch, rows, widths[position]}));
  }
  return builder.concat(parts, 1);
}

Value* StridedOutputs::of_width(HeadBuilder& builder, Index width) const {
  return joined(builder, std::ranges::find(widths, width) - widths.begin());
}

}  // namespace tercel
