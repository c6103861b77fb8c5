#include "vision/heads/grids.h"

#include <algorithm>
#include <numeric>

#include "base/strings.h"

namespace tercel {
namespace {

bool is_grid_of(const Outline& outline, Index rows, Index columns) {
  for (Index stride = 4; stride <= 128; stride *= 2) {
    const auto divides = [&](Index size, Index cells) {
      return cells > 0 && (cells == size / stride || cells == ceil_div(size, stride));
    };
    if (divides(outline.height, rows) && divides(outline.width, columns)) return true;
  }
  return false;
}

/// One list of anchors for each map.
std::vector<std::vector<float>> anchors_for(const std::vector<FeatureMap>& maps,
                                            std::string_view written) {
  std::vector<std::vector<float>> lists = parse_anchors(written);
  if (lists.size() == 1 && lists[0].size() % (2 * maps.size()) == 0) {
    const std::vector<float> all = std::move(lists[0]);
    const Index share = std::ssize(all) / std::ssize(maps);
    lists.clear();
    for (auto first = all.begin(); first != all.end(); first += share) {
      lists.emplace_back(first, first + share);
    }
  }
  if (lists.size() != maps.size()) fail("the model needs anchors for {} grids", maps.size());
  const Index values = maps[0].channels / (std::ssize(lists[0]) / 2);
  for (std::size_t i = 0; i < maps.size(); ++i) {
    if (values < 6 || values * (std::ssize(lists[i]) / 2) != maps[i].channels) {
      fail("{} anchors do not fit a grid with {} channels", lists[i].size() / 2, maps[i].channels);
    }
  }
  return lists;
}

/// The wrong number of anchors can still divide the channels, and then makes up classes.
void check_anchor_count(const HeadBuilder& builder, Index channels, Index given, Index usual) {
  const Index classes = channels / given - 5;
  const std::string stated = builder.settings.given("class_count");
  const Index usual_classes = channels % usual == 0 ? channels / usual - 5 : 0;
  const bool is_confirmed = std::ssize(given_labels(builder.settings)) == classes;
  const bool is_doubtful = given != usual && usual_classes > 0 &&
                           (given == 1 || usual_classes == 20 || usual_classes == 80);
  const Index likely = !stated.empty()                ? parse_number<Index>(stated)
                       : is_doubtful && !is_confirmed ? usual_classes
                                                      : classes;
  if (likely == classes) return;
  fail(
      "with {} of --anchors for each cell it would have {} classes, not {}; give {} widths and "
      "heights for each grid{}",
      given, classes, likely, channels / (std::max<Index>(likely, 1) + 5),
      stated.empty() ? text(", or --labels with {} names", classes) : "");
}

}  // namespace

std::vector<std::vector<float>> parse_anchors(std::string_view anchors) {
  std::vector<std::vector<float>> lists;
  for (const std::string_view list : split(anchors, "/"))
    lists.push_back(parse_numbers<float>(list));
  const auto is_pairs = [](const auto& list) { return !list.empty() && list.size() % 2 == 0; };
  if (lists.empty() || !std::ranges::all_of(lists, is_pairs)) {
    fail("give a width and a height for each anchor");
  }
  return lists;
}

std::vector<CellGrid> grids_holding(const Outline& outline, Index candidates, Index anchors) {
  for (const Index finest : {8, 4, 16}) {
    std::vector<CellGrid> grids;
    Index total = 0;
    for (Index stride = finest; stride <= 64; stride *= 2) {
      grids.push_back({ceil_div(outline.height, stride), ceil_div(outline.width, stride), anchors});
      total += grids.back().size();
      if (total == candidates && stride >= 32) return grids;
    }
  }
  return {};
}

std::optional<FeatureMap> as_feature_map(const Outline& outline, std::size_t output) {
  const Shape& shape = outline.outputs[output].shape;
  if (shape.size() < 4 || shape.size() > 5 || std::ranges::min(shape) < 1) return std::nullopt;
  const bool is_split = shape.size() == 5;
  for (const Shape& order : {is_split ? Shape{0, 2, 3, 1, 4} : Shape{0, 2, 3, 1},
                             is_split ? Shape{0, 1, 2, 3, 4} : Shape{0, 1, 2, 3}}) {
    const Index rows = shape[order[1]];
    const Index columns = shape[order[2]];
    if (!is_grid_of(outline, rows, columns)) continue;
    return FeatureMap{output, rows, columns, element_count(shape) / (rows * columns), order};
  }
  return std::nullopt;
}

std::vector<FeatureMap> feature_maps(const Outline& outline) {
  std::vector<FeatureMap> maps;
  for (std::size_t i = 0; i < outline.outputs.size(); ++i) {
    const std::optional<FeatureMap> map = as_feature_map(outline, i);
    if (!map) return {};
    maps.insert(std::ranges::upper_bound(maps, map->rows, std::greater(), &FeatureMap::rows), *map);
  }
  return maps;
}

bool has_anchor_maps(const Outline& outline) {
  const std::vector<FeatureMap> maps = feature_maps(outline);
  return !maps.empty() &&
         std::ranges::all_of(maps, [](const FeatureMap& map) { return map.channels >= 6; });
}

Value* join_maps(HeadBuilder& builder, const std::vector<FeatureMap>& maps,
                 const std::vector<CellGrid>& grids) {
  std::vector<Value*> parts;
  for (std::size_t i = 0; i < maps.size(); ++i) {
    Value* by_cell = builder.transpose(builder.output(maps[i].output), maps[i].order);
    parts.push_back(builder.reshape(
        by_cell, {by_cell->shape()[0], grids[i].size(), maps[i].channels / grids[i].anchors}));
  }
  return builder.concat(parts, 1);
}

Cells cells_of(HeadBuilder& builder, const std::vector<CellGrid>& grids) {
  std::vector<float> corners;
  std::vector<float> sizes;
  for (const CellGrid& grid : grids) {
    const float width = static_cast<float>(builder.outline.width) / grid.columns;
    const float height = static_cast<float>(builder.outline.height) / grid.rows;
    for (Index i = 0; i < grid.size(); ++i) {
      const Index row = i / grid.anchors / grid.columns;
      const Index column = i / grid.anchors % grid.columns;
      corners.insert(corners.end(), {column * width, row * height});
      sizes.insert(sizes.end(), {width, height});
    }
  }
  const Shape shape{std::ssize(sizes) / 2, 2};
  return {builder.floats(shape, corners), builder.floats(shape, sizes)};
}

Value* Cells::points(HeadBuilder& builder, Value* in_cells) const {
  const Shape shape = in_cells->shape();
  const Shape spread{shape[1], 1, 2};
  Value* pairs = builder.split_axis(in_cells, 2, {shape[2] / 2, 2});
  pairs = builder.plus(builder.times(pairs, builder.reshape(sizes, spread)),
                       builder.reshape(corners, spread));
  return builder.reshape(pairs, shape);
}

Value* Cells::boxes_around(HeadBuilder& builder, Value* distances, float from) const {
  return points(
      builder,
      builder.affine(builder.times(distances, builder.floats({4}, {-1, -1, 1, 1})), 1, from));
}

Value* mean_of_bins(HeadBuilder& builder, Value* logits) {
  const Shape shape = logits->shape();
  std::vector<float> steps(shape[2] / 4);
  std::iota(steps.begin(), steps.end(), 0);
  Value* shares = builder.softmax(builder.split_axis(logits, 2, {4, std::ssize(steps)}));
  Value* means = builder.along(builder.times(shares, builder.floats({std::ssize(steps)}, steps)),
                               AxisFunction::sum, -1);
  return builder.reshape(means, {shape[0], shape[1], 4});
}

std::vector<CellGrid> grids_of(const std::vector<FeatureMap>& maps) {
  std::vector<CellGrid> grids(maps.size());
  std::ranges::transform(maps, grids.begin(),
                         [](const FeatureMap& map) { return CellGrid{map.rows, map.columns}; });
  return grids;
}

void refuse_coarse_scores(const OutputOutline& rows) {
  if (rows.step < 0.25F) return;
  fail(
      "output '{}' is quantised in steps of {:.2g} to hold its boxes, which leaves nothing of its "
      "scores; quantise "
      "the model again without its last nodes, as `tercel quantize` does",
      rows.name, rows.step);
}

Candidates split_rows(HeadBuilder& builder, Value* rows) {
  return {builder.columns(rows, 0, 4), builder.columns(rows, 5), builder.columns(rows, 4, 5)};
}

Candidates decode_anchors(HeadBuilder& builder, const AnchorCoding& coding) {
  const std::vector<FeatureMap> maps = feature_maps(builder.outline);
  const auto anchors =
      builder.settings.get("anchors", coding.anchors,
                           [&](const std::string& value) { return anchors_for(maps, value); });
  check_anchor_count(builder, maps[0].channels, std::ssize(anchors[0]) / 2,
                     std::ssize(parse_anchors(coding.anchors)[0]) / 2);
  const auto scales = builder.settings.get_quietly(
      "scale_xy", coding.scale_xy,
      [](const std::string& value) { return parse_numbers<float>(join(split(value, "/"))); });

  std::vector<CellGrid> grids;
  std::vector<float> scale_of_row;
  std::vector<float> anchor_of_row;
  for (std::size_t i = 0; i < maps.size(); ++i) {
    grids.push_back({maps[i].rows, maps[i].columns, std::ssize(anchors[i]) / 2});
    const float scale = scales.empty() ? 1 : scales[std::min(i, scales.size() - 1)];
    scale_of_row.insert(scale_of_row.end(), grids[i].size(), scale);
    for (Index cell = 0; cell < maps[i].rows * maps[i].columns; ++cell) {
      anchor_of_row.insert(anchor_of_row.end(), anchors[i].begin(), anchors[i].end());
    }
  }
  const Index count = std::ssize(scale_of_row);
  const Cells cells = cells_of(builder, grids);
  Value* rows = join_maps(builder, maps, grids);
  const auto activated = [&](Value* t) { return coding.is_activated ? t : builder.sigmoid(t); };

  // k σ(t) - (k - 1) / 2 stretches σ(t) about the middle of the cell.
  Value* centres = builder.affine(activated(builder.columns(rows, 0, 2)), 1, -0.5F);
  centres =
      builder.affine(builder.times(centres, builder.floats({count, 1}, scale_of_row)), 1, 0.5F);
  centres = cells.points(builder, centres);

  Value* sizes = builder.columns(rows, 2, 4);
  sizes = coding.squares_sizes
              ? builder.unary(builder.affine(activated(sizes), 2), {UnaryKind::square})
              : builder.unary(sizes, {UnaryKind::exp});
  sizes = builder.times(sizes, builder.floats({count, 2}, anchor_of_row));
  if (coding.anchors_in_cells) sizes = builder.times(sizes, cells.sizes);

  Candidates candidates = split_rows(builder, rows);
  candidates.boxes = builder.concat({centres, sizes}, -1);
  candidates.logits = !coding.is_activated;
  return candidates;
}

}  // namespace tercel
