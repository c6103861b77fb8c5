#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/shape.h"
#include "graph/model.h"

namespace tercel {

class LoadedModel;

struct OutputOutline {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;  ///< A size that depends on data is -1, and so is a whole shape.

  /// The kinds of node between the last convolutions or matrix products and this output.
  std::set<std::string> tail;

  Index rank() const { return std::ssize(shape); }
  bool follows(const char* op_type) const { return tail.contains(op_type); }
};

/// What a model looks like for one picture: the evidence from which its task and its head are
/// recognised. The file's name is no part of it.
struct Outline {
  const Model* model = nullptr;

  std::size_t picture_input = 0;
  bool channels_last = false;
  Index channels = 0;
  Index height = 0;
  Index width = 0;

  std::vector<OutputOutline> outputs;
  std::multiset<std::string> operators;

  /// Of a model that selects its own boxes: how many classes it selects from, or 0 if unknown.
  Index inner_classes = 0;

  /// Fails if the model takes no picture.
  static Outline of(const LoadedModel& loaded);

  bool has(const char* op_type) const { return operators.contains(op_type); }

  /// An entry of the metadata, or empty.
  std::string says(const std::string& key) const;

  /// Whether every output is one list of scores.
  bool is_classifier() const;

  /// The types of all inputs for `batch` pictures.
  TensorTypes input_types(Index batch) const;

  /// "'scores' 1x3000x21, 'boxes' 1x3000x4".
  std::string describe_outputs() const;
};

}  // namespace tercel
