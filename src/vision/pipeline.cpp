#include "vision/pipeline.h"

#include <algorithm>
#include <utility>

#include "engine/loaded_model.h"
#include "ops/pointwise.h"

namespace tercel {
namespace {

/// Pictures are resampled into float32, so an input of another type becomes a cast of one.
void widen_input(Graph& graph, Value& input) {
  if (input.dtype() == DType::f32) return;
  auto cast = std::make_shared<Pointwise>();
  cast->result = std::exchange(input.type->dtype, DType::f32);
  const Node* first = graph.nodes().empty() ? nullptr : &graph.nodes().front();
  Value* narrow = graph.add(input.name + "/cast", "Cast", std::move(cast), {&input}, first);
  graph.replace_uses(&input, narrow);
  graph.set_input(*narrow->producer, 0, &input);
}

std::shared_ptr<const Plan> compile_for_pictures(LoadedModel& model, const Outline& outline,
                                                 Index batch,
                                                 const std::function<void(Graph&)>& extend) {
  constexpr Index max_batch = 1024;
  if (batch < 1 || batch > max_batch) fail("a batch of {} is not from 1 to {}", batch, max_batch);
  // If that takes slices, the graph's own batch is smaller, and `run` goes by that.
  Graph graph = model.specialize(outline.input_types(batch)).graph;
  widen_input(graph, *graph.inputs()[outline.picture_input]);
  if (extend) in_context(model.path(), [&] { extend(graph); });
  graph.remove_dead_nodes();
  return model.compile(std::move(graph));
}

/// A mask is all ones. A model that asks for the picture's size is told the network's own, so that
/// its boxes come in the same pixels as any other's: RT-DETR takes whole numbers, width first, and
/// the Keras YOLOv3 takes floats, height first.
Tensor other_input(const TensorType& type, const PictureFormat& format) {
  std::vector<Index> values(type.size(), 1);
  if (type.rank() == 2) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = (i % 2 == 0) == is_float(type.dtype) ? format.height : format.width;
    }
  }
  return Tensor::from(type.shape, values).cast(type.dtype);
}

}  // namespace

Tensor PictureResults::part(std::size_t output) const {
  const Tensor& whole = outputs[output];
  const TensorType type{whole.dtype(), {whole.size() / batch}};
  return {type, whole.bytes().data() + index * type.byte_size(), nullptr};
}

Pipeline::Pipeline(LoadedModel& model, const Outline& outline, const Recipe& recipe, Index batch,
                   const std::function<void(Graph&)>& extend)
    : recipe_(recipe),
      picture_input_(outline.picture_input),
      session_(compile_for_pictures(model, outline, batch, extend)),
      batch_{recipe.format} {
  const std::vector<Value*>& inputs = session_.plan().graph.inputs();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    other_inputs_.push_back(i == picture_input_ ? Tensor()
                                                : other_input(*inputs[i]->type, recipe.format));
  }
  batch_.pictures.resize(inputs[picture_input_]->shape()[0]);
}

std::vector<Tensor> Pipeline::compute() {
  for (std::size_t i = 0; i < other_inputs_.size(); ++i) {
    const int buffer = session_.plan().graph.inputs()[i]->view.value().buffer;
    if (i == picture_input_) {
      session_.executor().set_pictures(buffer, batch_);
    } else {
      session_.executor().set_input(buffer, other_inputs_[i].view());
    }
  }
  session_.compute();
  std::vector<Tensor> outputs;
  for (const TensorView& output : session_.fetch_outputs()) {
    outputs.emplace_back(TensorType{output.dtype, output.shape}, output.data, nullptr);
  }
  return outputs;
}

void Pipeline::run(std::span<const ImageView> images,
                   const std::function<void(const ImageView&, const PictureResults&)>& take) {
  const Index batch = std::ssize(batch_.pictures);
  std::vector<Frame> frames(batch);
  for (Index first = 0; first < std::ssize(images); first += batch) {
    const Index count = std::min(batch, std::ssize(images) - first);
    for (Index i = 0; i < batch; ++i) {
      Picture& picture = batch_.pictures[i];
      if (i < count) {
        frames[i] = recipe_.place(images[first + i], picture);
      } else {
        picture.image = {};  // A spare place is all margin.
      }
    }
    const std::vector<Tensor> outputs = compute();
    for (Index i = 0; i < count; ++i) take(images[first + i], {outputs, i, batch, frames[i]});
  }
}

}  // namespace tercel
