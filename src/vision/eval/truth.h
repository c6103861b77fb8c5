#pragma once

// What a data set says is in a picture, and how much a model's findings overlap that.

#include <optional>
#include <vector>

#include "base/index.h"
#include "base/polygon.h"
#include "tercel/predictor.h"

namespace tercel {

/// A mask as COCO stores it: runs off and on the object in turn, down each column.
struct RunLengths {
  Index height = 0;
  Index width = 0;
  std::vector<Index> counts;
};

struct TrueObject {
  int class_id = 0;
  Box box;
  bool is_crowd = false;  ///< It need not be found, and what is found inside it is not wrong.

  /// Its shape is given as one of these, or not at all.
  std::vector<std::vector<Vertex>> outlines;
  RunLengths runs;

  std::vector<Keypoint> keypoints;  ///< One that is not labelled has a score of zero.
  double area = 0;                  ///< Of its shape, which sets how far off a keypoint may be.

  bool has_shape() const { return !outlines.empty() || !runs.counts.empty(); }
  bool has_corners() const { return outlines.size() == 1 && outlines.front().size() == 4; }

  /// From positions in 0..1 to a picture's pixels.
  void scale(int width, int height);
};

/// By which of their columns found objects are judged.
enum class Geometry : std::uint8_t { boxes, corners, masks, keypoints };

/// A true object, ready to be compared with all that were found in its picture.
class Target {
 public:
  Target(const TrueObject& object, Geometry geometry, int picture_width, int picture_height);

  int class_id() const { return object_.class_id; }
  bool is_crowd() const { return object_.is_crowd; }

  /// Whether it counts as missed if it is not found.
  bool is_required() const;

  /// From 0 to 1: the intersection over the union, or for a crowd over what was found. For
  /// keypoints it is COCO's similarity.
  double overlap(const Result& found, std::size_t row) const;

 private:
  double mask_overlap(const Mask& found) const;
  double keypoint_similarity(std::span<const Keypoint> found) const;

  const TrueObject& object_;
  Geometry geometry_;
  int height_;
  std::vector<bool> pixels_;  ///< Down each column.
  Index pixel_count_ = 0;
};

}  // namespace tercel
