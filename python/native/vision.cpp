#include "tercel/vision.h"

#include "shared_engine.h"

namespace tercel::python {
namespace {

using DecodedBox = std::tuple<int, float, std::array<float, 4>>;
using ArrayDecoder =
    std::function<std::vector<DecodedBox>(nb::list outputs, int width, int height)>;

nb::tuple as_tuple(const Classification& it) {
  return nb::make_tuple(it.class_id, to_str(it.label), it.score);
}

nb::tuple as_tuple(const Detection& it) {
  const auto [x1, y1, x2, y2] = it.box;
  return nb::make_tuple(it.class_id, to_str(it.label), it.score, nb::make_tuple(x1, y1, x2, y2));
}

/// A list of tuples for each picture.
template <class Run>
nb::list run_on_pictures(const std::vector<Pixels>& pictures, const Run& run) {
  std::vector<ImageView> views(pictures.size());
  std::ranges::transform(pictures, views.begin(), view_of);
  nb::list all;
  for (const auto& results : without_gil([&] { return run(views); })) {
    nb::list tuples;
    for (const auto& result : results) tuples.append(as_tuple(result));
    all.append(tuples);
  }
  return all;
}

Classifier make_classifier(const SharedEngine& engine, int top, int batch) {
  return Classifier(engine.engine(), {.top = top, .batch = batch, .fetch_labels = true});
}

Detector make_detector(const SharedEngine& engine, std::optional<float> threshold, float iou,
                       int max_detections, int batch, const ArrayDecoder& decoder) {
  DetectorOptions options{threshold, iou, max_detections, batch};
  if (decoder) {
    options.decoder = [decoder](std::span<const TensorView> outputs, int width, int height) {
      const nb::gil_scoped_acquire acquired;
      nb::list arrays;
      for (const TensorView& output : outputs) arrays.append(copy_to_array(output));
      std::vector<Detection> candidates;
      for (const auto& [class_id, score, box] : decoder(arrays, width, height)) {
        candidates.push_back({class_id, score, {box[0], box[1], box[2], box[3]}});
      }
      return candidates;
    };
  }
  return Detector(engine.engine(), options);
}

template <class Task>
nb::class_<Task> bind_task(nb::module_& module, const char* name) {
  nb::class_<Task> task(module, name);
  task.def("description", [](const Task& self) { return to_str(self.description()); });
  task.def("labels", [](const Task& self) {
    nb::list labels;
    for (const std::string& label : self.labels()) labels.append(to_str(label));
    return labels;
  });
  return task;
}

}  // namespace

void bind_vision(nb::module_& module) {
  bind_task<Classifier>(module, "Classifier")
      .def("run", [](Classifier& self, const std::vector<Pixels>& pictures) {
        return run_on_pictures(pictures, [&](const auto& views) { return self.classify(views); });
      });
  bind_task<Detector>(module, "Detector")
      .def("head", &Detector::head)
      .def("run", [](Detector& self, const std::vector<Pixels>& pictures) {
        return run_on_pictures(pictures, [&](const auto& views) { return self.detect(views); });
      });
  module.def("make_classifier", make_classifier, WithoutGil());
  module.def("make_detector", make_detector, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg().none(), WithoutGil());
}

}  // namespace tercel::python
