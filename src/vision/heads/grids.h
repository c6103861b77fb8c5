#pragma once

// What the YOLO families share: candidates that belong to the cells of a few grids.

#include <string>
#include <vector>

#include "vision/heads/boxes.h"

namespace tercel {

struct CellGrid {
  Index rows = 0;
  Index columns = 0;
  Index anchors = 1;  ///< Candidates in each cell.

  Index size() const { return rows * columns * anchors; }
};

/// The usual grids, from a stride of 8 (or else 4) up, that have `candidates` in all with `anchors`
/// in each cell. Empty if there are none.
std::vector<CellGrid> grids_holding(const Outline& outline, Index candidates, Index anchors);

/// An output that is still a map of cells.
struct FeatureMap {
  std::size_t output = 0;
  Index rows = 0;
  Index columns = 0;
  Index channels = 0;        ///< Over all of a cell's anchors.
  std::vector<Index> order;  ///< The permutation that puts rows, columns and then the rest.
};

std::optional<FeatureMap> as_feature_map(const Outline& outline, std::size_t output);

/// All outputs, from the finest to the coarsest. Empty unless each is a map with the proportions of
/// the input: NCHW, NHWC, or either with the channels split into [anchors, values].
std::vector<FeatureMap> feature_maps(const Outline& outline);

/// With one candidate in each cell.
std::vector<CellGrid> grids_of(const std::vector<FeatureMap>& maps);

/// Whether the outputs are maps, each with room for a box, an objectness and a class.
bool has_anchor_maps(const Outline& outline);

/// The maps as one list [B, N, K], in the order of map, row, column and anchor.
Value* join_maps(HeadBuilder& builder, const std::vector<FeatureMap>& maps,
                 const std::vector<CellGrid>& grids);

/// For each candidate in that order, as constants [N, 2] of x and y in the network's pixels.
struct Cells {
  Value* corners;
  Value* sizes;

  /// Pairs of x and y, [B, N, 2K], from cells past each cell's corner to pixels.
  Value* points(HeadBuilder& builder, Value* in_cells) const;

  /// Corners, from the distances in cells to the left, top, right and bottom. They are measured
  /// `from` this far into the cell.
  Value* boxes_around(HeadBuilder& builder, Value* distances, float from) const;
};
Cells cells_of(HeadBuilder& builder, const std::vector<CellGrid>& grids);

/// Four distances, [B, N, 4], from the logits of a distribution over whole cells for each.
Value* mean_of_bins(HeadBuilder& builder, Value* logits);

/// Fails if a quantiser gave the scores the same steps as the boxes' pixels, which wipes them out.
void refuse_coarse_scores(const OutputOutline& rows);

/// From rows of centre, size, objectness and classes.
Candidates split_rows(HeadBuilder& builder, Value* rows);

/// How a family with anchors turns raw values t into boxes.
struct AnchorCoding {
  std::string anchors;         ///< The default, as --anchors is written.
  std::string scale_xy = "1";  ///< The default k for each map: x = cell + k σ(t) - (k - 1) / 2.
  bool anchors_in_cells = false;
  bool squares_sizes = false;  ///< w = anchor (2 σ(t))², instead of anchor exp(t).
  bool is_activated = false;   ///< The graph has applied σ.
};

/// Decodes the feature maps. Scores and objectness stay as the graph gives them.
Candidates decode_anchors(HeadBuilder& builder, const AnchorCoding& coding);

/// Widths and heights, with "/" between the maps if they are not to be shared out evenly.
std::vector<std::vector<float>> parse_anchors(std::string_view anchors);

inline constexpr const char* yolov3_anchors =
    "10,13,16,30,33,23/30,61,62,45,59,119/116,90,156,198,373,326";

}  // namespace tercel
