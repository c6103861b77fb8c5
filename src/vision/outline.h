#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/shape.h"
#include "graph/model.h"
#include "tercel/predictor.h"

namespace tercel {

class LoadedModel;

struct InputSize {
  Index height = 0;
  Index width = 0;

  auto operator<=>(const InputSize&) const = default;
};

struct OutputOutline {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;  ///< A size that depends on data is -1, and so is a whole shape.

  /// The kinds of node between the last convolutions or matrix products and this output, and the
  /// shapes that they give.
  std::set<std::string> tail;
  std::set<Shape> tail_shapes;

  /// The kind of the last node that does more than move, resize or convert values.
  std::string last;

  /// If that is a Concat: the sizes of what it joins, along its axis.
  Shape parts;

  float step = 0;  ///< If it was quantised as a whole: from one of its values to the next.

  Index rank() const { return std::ssize(shape); }
  bool follows(const char* op_type) const { return tail.contains(op_type); }

  /// Whether its name holds any of `words`, which are in lower case with spaces between them.
  bool is_named(std::string_view words) const;

  /// Whether it is one list of floats.
  bool is_list() const;
};

/// What a model looks like for one picture: the evidence from which its task and its head are
/// recognised. The file's name is no part of it.
struct Outline {
  const Model* model = nullptr;
  std::optional<Task> task;  ///< If the caller insists on one.

  std::size_t picture_input = 0;
  bool has_batch_axis = true;
  bool channels_last = false;
  Index channels = 0;
  Index height = 0;
  Index width = 0;
  bool is_height_open = false;  ///< Neither the model nor a setting fixes it.
  bool is_width_open = false;

  std::vector<Tensor> other_inputs;  ///< For a batch of one, by position. The picture's is absent.
  std::vector<OutputOutline> outputs;
  std::multiset<std::string> operators;

  /// Of the first convolution. A vision transformer's is the side of its patches.
  Index first_stride = 0;

  /// Of a model that selects its own boxes: how many classes it selects from, or 0 if unknown.
  Index inner_classes = 0;

  /// Fails if the model takes no picture. Open sides are as in `size`, or else of a usual length.
  static Outline of(const LoadedModel& loaded, std::optional<InputSize> size = {});

  /// `size`, with the sides that are not open as they must be.
  InputSize allowed(InputSize size) const {
    return {is_height_open ? size.height : height, is_width_open ? size.width : width};
  }

  bool has(const char* op_type) const { return operators.contains(op_type); }
  bool is_transformer() const { return first_stride >= 12; }
  const std::string& picture_name() const { return model->inputs[picture_input].name; }

  /// An entry of the metadata, or empty.
  std::string says(const std::string& key) const;

  /// The position of the output with exactly this name.
  std::optional<std::size_t> output_named(std::string_view name) const;

  /// Whether every output is one list of scores.
  bool is_classifier() const;

  /// The types of all inputs for `batch` pictures.
  TensorTypes input_types(Index batch) const;

  /// "'scores' 1x3000x21, 'boxes' 1x3000x4".
  std::string describe_outputs() const;
};

}  // namespace tercel
