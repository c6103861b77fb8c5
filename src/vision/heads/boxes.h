#pragma once

// What the heads that find boxes share. Their boxes are selected on the device or read from outputs
// that are finished, and then checked, moved onto the picture and given their details.

#include <array>

#include "ops/select_boxes.h"
#include "vision/heads/head.h"

namespace tercel {

/// What SelectBoxes chooses from.
struct Candidates {
  Value* boxes = nullptr;       ///< [B, N, 4] or [B, N, C, 4], in the network's pixels.
  Value* scores = nullptr;      ///< [B, N, C]
  Value* objectness = nullptr;  ///< [B, N, 1], or null.
  bool centred = true;
  bool logits = false;
  bool best_class_only = true;
  bool overlap = true;  ///< Whether they need suppressing.
  int least_kept = 0;   ///< For a head that suppresses them itself, and so needs more.
};

/// Where a head's boxes come from.
struct Boxes {
  /// One picture's, in the network's pixels.
  std::function<std::vector<Candidate>(const PictureResults&)> read;
  Index classes = 0;         ///< Zero if the outputs do not tell.
  bool overlap = false;      ///< Whether they still need suppressing.
  Value* origins = nullptr;  ///< If they were selected: which candidate each is.
};

/// Replaces the graph's outputs with the boxes that are kept.
Boxes select_boxes(HeadBuilder& builder, const Candidates& candidates);

/// Of `values` [B, N, width], the rows of the boxes that were selected.
Value* rows_of_kept(HeadBuilder& builder, const Boxes& boxes, Value* values);

/// Where a run's outputs have a row of numbers for each box, such as its keypoints.
struct BoxRows {
  std::size_t output = 0;
  Index stride = 0;
  Index first_column = 0;

  /// Gives `rows_of_kept` as an output.
  static BoxRows give(HeadBuilder& builder, const Boxes& boxes, Value* values) {
    return {builder.give(rows_of_kept(builder, boxes, values)), values->shape()[2]};
  }

  std::span<const float> of(const PictureResults& results, const Candidate& box) const;
};

/// Adds an object's entry to a column of `result`, and may change its `box`, which is on the
/// picture. Returns false, having added nothing, to drop the object.
using AddDetails =
    std::function<bool(const PictureResults&, const Candidate&, Box& box, Result& result)>;

/// For rows of x, y and, if `width` is 3, a score for each keypoint, in the network's pixels.
AddDetails add_keypoints(const BoxRows& rows, Index width);

/// The classes of a model that has no labels, and as many classes or an unknown number.
struct UsualLabels {
  Labels names;
  const char* data_set = "";  ///< If they are only a guess, whose they are.
};

/// For a model with one class, and so many keypoints.
UsualLabels labels_for_keypoints(Index count);

Decoding report_boxes(HeadBuilder& builder, Boxes boxes, AddDetails details = {},
                      const UsualLabels& usual = {});

/// A head's `decode`, from a function that gives its candidates.
template <Candidates (*Decode)(HeadBuilder&)>
Decoding selected(HeadBuilder& builder) {
  return report_boxes(builder, select_boxes(builder, Decode(builder)));
}

/// The same from one that reads the model's own outputs.
template <std::vector<Candidate> (*Read)(const Outline&, const PictureResults&),
          bool Overlap = false>
Decoding finished(HeadBuilder& builder) {
  const auto read = [&outline = builder.outline](const PictureResults& results) {
    return Read(outline, results);
  };
  return report_boxes(builder, {.read = read, .overlap = Overlap});
}

/// A picture's boxes from outputs like SelectBoxes' first four, at these positions.
std::vector<Candidate> read_selection(const PictureResults& results,
                                      std::array<std::size_t, 4> positions = {0, 1, 2, 3});

/// The same from rows that start with a box, a score and a class.
std::vector<Candidate> read_box_rows(std::span<const float> rows, Index stride,
                                     bool centred = false);

/// The same from separate lists.
std::vector<Candidate> read_box_lists(std::span<const float> corners, std::span<const float> scores,
                                      std::span<const float> classes);

/// A class's number, as a model gives it in a float. -1 if that is no whole number.
int class_from(float value);

}  // namespace tercel
