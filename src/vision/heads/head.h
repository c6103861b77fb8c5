#pragma once

// A head is all that is known about a family of models: its task, how it sees pictures, how it is
// recognised, and how its outputs become results. To add one, define it in a file of this folder
// and list it in list.cpp.

#include <functional>
#include <optional>
#include <span>

#include "vision/heads/builder.h"
#include "vision/labels.h"
#include "vision/pipeline.h"

namespace tercel {

/// What speaks for a head, from the strongest evidence to the weakest. Matches compare in that
/// order, and the best must be the only one of its strength.
struct Match {
  bool fits = false;      ///< It can read the outputs, so the user may ask for it.
  bool metadata = false;  ///< The exporter or a config says so.
  bool names = false;     ///< Inputs, outputs or plugins have the family's names.
  bool graph = false;     ///< The nodes are the family's.
  bool shapes = false;    ///< The sizes are the family's.

  auto operator<=>(const Match&) const = default;
};

/// How the outputs of a graph that a head has added to are read.
struct Decoding {
  /// Fills in one picture's columns, except for the labels.
  std::function<void(const PictureResults&, Result&)> read;
  Labels labels;
};

/// An input beside the picture.
struct OtherInput {
  const char* name = "";

  /// Its value for a batch of one.
  Tensor (*value)(const Declaration&, InputSize) = nullptr;

  /// Recognises it under a name that no head knows. May be null.
  bool (*resembles)(const Declaration&) = nullptr;
};

/// Whether it is two numbers for each picture, as a size is.
inline bool is_pair(const Declaration& input) {
  return input.shape && input.shape->size() == 2 && input.shape->back().size == 2;
}

struct Head {
  const char* name = "";
  Task task = Task::detect;
  const char* noun = nullptr;  ///< What it is, if its task says too little.
  Match (*match)(const Outline&) = nullptr;

  /// May add to the graph, so that the device does most of the decoding.
  Decoding (*decode)(HeadBuilder&) = nullptr;

  Conventions conventions;
  Conventions (*adapt)(const Outline&) = nullptr;  ///< Instead, where exports differ.

  /// For a model that leaves its size open: one size, or one that follows what it is shown.
  InputSize size{640, 640};
  std::optional<InputSize> (*size_for)(const Outline&, const Region&) = nullptr;

  Place place;
  std::span<const OtherInput> other_inputs;

  float threshold = 0.25F;
  float iou = 0.45F;
  int max_detections = 100;

  bool is_top_down = false;  ///< Its box is all that it is shown, so it needs a finder before it.

  /// Whether its outputs mix the results of a batch's pictures. Null if they never do.
  bool (*mixes_pictures)(const Outline&) = nullptr;

  /// What its finding does to the object that it followed, beyond being added to it.
  void (*amend)(Result& objects, std::size_t row, const Result& finding) = nullptr;

  bool finds_objects() const;
};

inline bool always(const Outline& /*outline*/) { return true; }

inline constexpr Conventions darknet_conventions{.pad = "127.5"};
inline constexpr Conventions keras_conventions{.fit = "letterbox", .pad = "128"};
inline constexpr Conventions ultralytics_conventions{.fit = "letterbox"};
inline constexpr Conventions stretched_imagenet{.mean = imagenet_conventions.mean,
                                                .std = imagenet_conventions.std};
inline constexpr Conventions stretched_signed{.mean = "127.5", .std = "127.5"};

/// In no order that matters.
std::span<const Head* const> all_heads();

/// Fails, listing the names, if there is no such head.
const Head& head_named(std::string_view name);

/// What `choose_head` would give with no needs, or null.
const Head* recognise_head(const Outline& outline);

/// The head that the setting "head" names, else that of "likely_head" if it can read the outputs,
/// else the best match for the task that is stated, or for any. `needs` is as in PredictorOptions.
/// Fails, saying what the model is or may be, unless there is exactly one.
const Head& choose_head(const Outline& outline, std::optional<Task> needs = {});

/// Whether a head for another task could read the model too, and no name or metadata rules it out.
bool is_task_inferred(const Head& head, const Outline& outline);

/// The head's, less any scaling of pixels that the graph does itself.
Conventions conventions_for(const Head& head, const Outline& outline);

/// The size at which the model is run for `region`.
InputSize size_for(const Head& head, const Outline& outline, const Region& region);

/// "detector", for descriptions and messages.
const char* noun_for(Task task);
inline const char* noun_for(const Head& head) {
  return head.noun != nullptr ? head.noun : noun_for(head.task);
}

}  // namespace tercel
