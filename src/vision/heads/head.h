#pragma once

// A head says how a family's outputs are recognised, and how they become boxes. To add one, define
// it in a file of this folder, declare it below, and list it in head.cpp.

#include <array>
#include <string>
#include <vector>

#include "ops/select_boxes.h"
#include "vision/heads/builder.h"
#include "vision/pipeline.h"

namespace tercel {

enum class Match : std::uint8_t {
  no,
  possible,  ///< The shapes allow it, so the user may ask for it.
  likely,    ///< The graph or the metadata point to it.
};

inline Match match_if(bool is_possible, bool is_likely) {
  return !is_possible ? Match::no : is_likely ? Match::likely : Match::possible;
}

/// What SelectBoxes chooses from.
struct Candidates {
  Value* boxes = nullptr;       ///< [B, N, 4] or [B, N, C, 4], in the network's pixels.
  Value* scores = nullptr;      ///< [B, N, C]
  Value* objectness = nullptr;  ///< [B, N, 1], or null.
  bool centred = true;
  bool logits = false;
  bool best_class_only = true;
};

struct Head {
  const char* name = "";
  Match (*match)(const Outline&) = nullptr;

  /// Either `decode` adds to the graph, so that the device turns raw outputs into boxes, or `read`
  /// takes a picture's boxes, in the network's pixels, from outputs that are finished.
  Candidates (*decode)(HeadBuilder&) = nullptr;
  std::vector<Candidate> (*read)(const Outline&, const PictureResults&) = nullptr;

  Conventions conventions;
  Conventions (*adapt)(const Outline&) = nullptr;  ///< Instead, where exports differ.
  float threshold = 0.25F;
  bool overlaps = true;  ///< Whether its boxes still need suppressing.
};

inline constexpr Conventions darknet_conventions{.pad = "127.5"};
inline constexpr Conventions keras_conventions{.fit = "letterbox", .pad = "128"};
inline constexpr Conventions ultralytics_conventions{.fit = "letterbox"};

extern const Head yolov2_head;
extern const Head yolov3_head, scaled_yolov4_head, yolov3_decoded_head, yolov3_nms_head;
extern const Head yolov5_head, yolov5_raw_head, yolov7_nms_head;
extern const Head yolov8_head, yolov8_raw_head;
extern const Head yolov10_head, yolo_rows_head;
extern const Head yolox_head;
extern const Head nms_plugin_head;
extern const Head ssd_head;
extern const Head detectnet_head;
extern const Head detr_head, rt_detr_head, rt_detr_rows_head, rt_detr_finished_head;

/// The first head that is likely, or null.
const Head* recognise_head(const Outline& outline);

/// Fails, listing the names, if there is no such head.
const Head& head_named(std::string_view name);

/// The head that the setting "head" names, else that of "likely_head" if it can read the outputs,
/// else the one recognised. Fails, saying what the model is, if there is none.
const Head& choose_head(const Outline& outline);

/// A picture's boxes from SelectBoxes' four outputs, or from outputs like them at these positions.
std::vector<Candidate> read_selection(const PictureResults& results,
                                      std::array<std::size_t, 4> positions = {0, 1, 2, 3});

/// A class's number, as a model gives it in a float.
inline int class_from(float value) { return convert<int>(value + 0.5F); }

}  // namespace tercel
