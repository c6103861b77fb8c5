#pragma once

// From pictures to labels and boxes. Pre-processing, labels and the detector's head are recognised
// from the model. To overrule that, load it with Options::metadata, whose keys docs/pictures.md
// lists: {{"tercel.channels", "bgr"}, {"tercel.head", "yolox"}}.

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tercel/engine.h"
#include "tercel/image.h"

namespace tercel {

struct Classification {
  int class_id = 0;
  float score = 0;    ///< A probability.
  std::string label;  ///< The class's number, if it has no name.
};

struct ClassifierOptions {
  int top = 5;    ///< Classes to report for each picture, best first.
  int batch = 1;  ///< Pictures in one run of the network.

  /// Allows one download of ImageNet's names, for a model with as many classes and no labels.
  bool fetch_labels = false;
};

/// Belongs to one thread at a time. Any number may share an engine.
class Classifier {
 public:
  /// Fails, saying what the model is instead, if it is no classifier.
  explicit Classifier(const Engine& engine, const ClassifierOptions& options = {});
  Classifier(Classifier&&) noexcept;
  Classifier& operator=(Classifier&&) noexcept;
  ~Classifier();

  std::vector<Classification> classify(const ImageView& image);
  std::vector<std::vector<Classification>> classify(std::span<const ImageView> images);

  /// One for each class.
  const std::vector<std::string>& labels() const;

  /// One line for people: what the model is, and what had to be assumed about it.
  const std::string& description() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

struct Box {
  float x1 = 0, y1 = 0, x2 = 0, y2 = 0;
};

struct Detection {
  int class_id = 0;  ///< From 0. A background class is not counted.
  float score = 0;
  Box box;            ///< In the picture's pixels, and within it.
  std::string label;  ///< The class's number, if it has no name.
};

/// A user's own head. It turns the outputs for one picture, with floats as float32, into candidates
/// in the pixels of the network's input, which is `width` by `height`. The detector thresholds,
/// suppresses and labels them, and moves them onto the picture.
using Decoder = std::function<std::vector<Detection>(std::span<const TensorView> outputs, int width,
                                                     int height)>;

struct DetectorOptions {
  std::optional<float> threshold;  ///< The least score. Empty for the family's: 0.25 or 0.5.
  float iou = 0.45F;               ///< The most that two boxes of one class may overlap.
  int max_detections = 100;        ///< For each picture.
  int batch = 1;                   ///< Pictures in one run of the network; 1 with a `decoder`.
  Decoder decoder;
};

/// Belongs to one thread at a time. Any number may share an engine.
class Detector {
 public:
  /// Fails, describing the model's outputs, if it has no known head and no decoder is given.
  explicit Detector(const Engine& engine, const DetectorOptions& options = {});
  Detector(Detector&&) noexcept;
  Detector& operator=(Detector&&) noexcept;
  ~Detector();

  /// Best first.
  std::vector<Detection> detect(const ImageView& image);
  std::vector<std::vector<Detection>> detect(std::span<const ImageView> images);

  /// One for each class, as far as the model tells how many it has.
  const std::vector<std::string>& labels() const;

  /// The head's name, such as "yolov8". Empty with a decoder.
  const std::string& head() const;

  /// One line for people: what the model is, and what had to be assumed about it.
  const std::string& description() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

struct DrawOptions {
  bool outlines = true;
  bool labels = true;
  bool scores = true;
  float fill = 0;  ///< The opacity of a box's inside, from 0 to 1.

  /// Red, green and blue by class. Classes past the end get a colour of their own.
  std::vector<std::array<std::uint8_t, 3>> colors;
};

void draw(Image& image, std::span<const Detection> detections, const DrawOptions& options = {});

}  // namespace tercel
