#include <algorithm>

#include "engine/loaded_model.h"
#include "tercel/vision.h"
#include "vision/heads/head.h"
#include "vision/labels.h"

namespace tercel {
namespace {

SelectionRule rule_for(const DetectorOptions& options, const Head& head) {
  const float threshold = options.threshold.value_or(head.threshold);
  if (!(threshold >= 0 && threshold <= 1 && options.iou >= 0 && options.iou <= 1)) {
    fail("the threshold and the IoU must be from 0 to 1, not {} and {}", threshold, options.iou);
  }
  constexpr int most = 100'000;
  if (options.max_detections < 1 || options.max_detections > most) {
    fail("can report from 1 to {} detections, not {}", most, options.max_detections);
  }
  return {.score_threshold = threshold,
          .iou_threshold = head.overlaps ? options.iou : 1,
          .max_boxes = options.max_detections};
}

/// Makes SelectBoxes the end of the graph, and returns the number of classes.
Index add_selection(HeadBuilder& builder, const Head& head, SelectionRule rule) {
  const Candidates candidates = head.decode(builder);
  rule.centred = candidates.centred;
  rule.logits = candidates.logits;
  rule.best_class_only = candidates.best_class_only;
  const Shape& shape = candidates.scores->shape();
  const Index boxes_each = candidates.boxes->rank() == 4 ? candidates.boxes->shape()[2] : 1;
  builder.finish(rule, builder.reshape(candidates.boxes, {shape[0], shape[1], boxes_each, 4}),
                 candidates.scores, candidates.objectness);
  return shape[2];
}

std::vector<Candidate> run_decoder(const Decoder& decoder, const Outline& outline,
                                   const PictureResults& results) {
  std::vector<Tensor> tensors;
  std::vector<TensorView> views;
  for (const Tensor& output : results.outputs) {
    tensors.push_back(is_float(output.dtype()) ? output.cast(DType::f32) : output);
    views.push_back(tensors.back().view());
  }
  std::vector<Candidate> candidates;
  for (const auto& [class_id, score, box, label] :
       decoder(views, static_cast<int>(outline.width), static_cast<int>(outline.height))) {
    candidates.push_back({{box.x1, box.y1, box.x2, box.y2}, score, class_id});
  }
  return candidates;
}

Box onto_picture(const Corners& box, const Frame& frame, const ImageView& image) {
  const auto move = [](float position, Placement placement, int size) {
    const float share =
        (position - static_cast<float>(placement.start)) / static_cast<float>(placement.length);
    return lesser(greater(0, share), 1) * static_cast<float>(size);
  };
  return {move(box.x1, frame.x, image.width), move(box.y1, frame.y, image.height),
          move(box.x2, frame.x, image.width), move(box.y2, frame.y, image.height)};
}

/// `classes` is zero if the outputs do not tell. If nothing does, the model is likely COCO's.
Labels detector_labels(Index classes, const Outline& outline, Settings& settings) {
  Labels labels = given_labels(settings);
  const Index likely = outline.inner_classes > 0 ? outline.inner_classes : 80;
  if (labels.empty()) labels = built_in_labels(classes > 0 ? classes : likely, settings);
  if (classes > 0) return fit_labels(std::move(labels), classes, settings);

  // Only a count can tell a blank that holds a class's place from one that is spacing.
  const auto blank = std::ranges::find(labels, "");
  if (blank == labels.end()) return labels;
  if (outline.inner_classes > 1) return fit_labels(labels, outline.inner_classes, settings);
  fail(
      "label {} is blank, and the model does not tell how many classes it has; give --labels a "
      "file with no blank line between its names",
      blank - labels.begin() + 1);
}

}  // namespace

class Detector::State {
 public:
  State(std::shared_ptr<LoadedModel> model, const DetectorOptions& options)
      : model_(std::move(model)), outline_(Outline::of(*model_)), decoder_(options.decoder) {
    const std::string& path = model_->path();
    Settings settings(model_->model().metadata);
    if (!decoder_) head_ = in_context(path, [&] { return choose_head(outline_); });
    head_name = head_.name;
    rule_ = rule_for(options, head_);
    const Conventions conventions = head_.adapt ? head_.adapt(outline_) : head_.conventions;
    const Recipe recipe =
        in_context(path, [&] { return Recipe::of(outline_, conventions, settings); });

    Index classes = 0;
    pipeline_.emplace(*model_, outline_, recipe, decoder_ ? 1 : options.batch, [&](Graph& graph) {
      HeadBuilder builder(graph, outline_, settings);
      if (head_.decode) classes = add_selection(builder, head_, rule_);
    });
    labels = in_context(path, [&] { return detector_labels(classes, outline_, settings); });
    description =
        text("{} detector, {}x{}, on {}{}", decoder_ ? "custom" : head_name, outline_.height,
             outline_.width, model_->device_name(), settings.assumptions());
  }

  std::vector<std::vector<Detection>> detect(std::span<const ImageView> images) {
    std::vector<std::vector<Detection>> all;
    pipeline_->run(images, [&](const ImageView& image, const PictureResults& results) {
      std::vector<Detection>& detections = all.emplace_back();
      for (const auto& [box, score, class_id, row] : kept(results)) {
        detections.push_back(
            {class_id, score, onto_picture(box, results.frame, image), label_of(labels, class_id)});
      }
    });
    return all;
  }

  Labels labels;
  std::string head_name;
  std::string description;

 private:
  std::vector<Candidate> kept(const PictureResults& results) const {
    if (head_.decode) return read_selection(results);
    std::vector<Candidate> candidates =
        decoder_ ? run_decoder(decoder_, outline_, results) : head_.read(outline_, results);
    std::erase_if(candidates, [&](const Candidate& candidate) {
      return !(candidate.score >= rule_.score_threshold && candidate.score > 0);
    });
    return suppress(rule_, std::move(candidates));
  }

  std::shared_ptr<LoadedModel> model_;
  Outline outline_;
  Decoder decoder_;
  Head head_;
  SelectionRule rule_;
  std::optional<Pipeline> pipeline_;
};

Detector::Detector(const Engine& engine, const DetectorOptions& options)
    : state_(std::make_unique<State>(LoadedModel::of(engine), options)) {}
Detector::Detector(Detector&&) noexcept = default;
Detector& Detector::operator=(Detector&&) noexcept = default;
Detector::~Detector() = default;

std::vector<Detection> Detector::detect(const ImageView& image) {
  return std::move(state_->detect({&image, 1}).front());
}

std::vector<std::vector<Detection>> Detector::detect(std::span<const ImageView> images) {
  return state_->detect(images);
}

const std::vector<std::string>& Detector::labels() const { return state_->labels; }
const std::string& Detector::head() const { return state_->head_name; }
const std::string& Detector::description() const { return state_->description; }

}  // namespace tercel
