#include "engine/prepared_model.h"

#include "base/secrets.h"
#include "base/strings.h"
#include "engine/engine_file.h"
#include "engine/precision.h"
#include "passes/open_batch.h"
#include "passes/pipeline.h"

namespace tercel {
namespace {

ModelFile read_prepared(const std::string& path, const Options& options,
                        const PreparedModel::Change& change) {
  ModelFile file = in_context(hide_secrets(path), [&] {
    ModelFile read = read_model_file(path);
    prepare(read.model);
    if (change) change(read.model);
    if (options.precision == Precision::int8 && !is_quantized(read.model)) {
      fail(
          "INT8 needs a calibrated model, and this one is in floating point; make one with "
          "`tercel quantize MODEL PICTURES -o model.int8.onnx`");
    }
    return read;
  });
  Metadata& metadata = file.model.metadata;
  for (const auto& [key, value] : options.metadata) metadata[key] = value;
  if (options.precision) {
    metadata[precision_key] =
        to_string(options.precision == Precision::int8 ? Precision::fp16 : *options.precision);
  }
  return file;
}

std::vector<TensorInfo> describe(const std::vector<Declaration>& declarations) {
  std::vector<TensorInfo> tensors;
  for (const Declaration& declared : declarations) {
    TensorInfo& tensor = tensors.emplace_back(TensorInfo{declared.name, declared.dtype});
    if (!declared.shape) continue;
    for (const Dimension& axis : *declared.shape) tensor.shape.push_back(axis.size.value_or(-1));
  }
  return tensors;
}

Shape default_shape(const TensorInfo& input, const std::optional<Shape>& built) {
  Shape shape = built.value_or(input.shape);
  if (!shape.empty() && shape[0] < 0) shape[0] = 1;
  if (std::ranges::count(shape, -1) > 0) {
    fail("input '{}' has open sizes ({}, where -1 is open); give them, as in --shape {}=SIZES",
         input.name, to_string(input.shape), input.name);
  }
  return shape;
}

}  // namespace

PreparedModel::PreparedModel(const std::filesystem::path& path, const Options& options,
                             const Change& change)
    : path_(path.string()) {
  const FileWatch::Scope watching(files_);
  file_ = read_prepared(path_, options, change);
  inputs_ = describe(model().inputs);
  outputs_ = describe(typed_outputs(model()));
  files_.expect_unchanged();
}

std::vector<std::string> PreparedModel::notes() const {
  std::vector<std::string> lines;
  if (!model().repairs.empty())
    lines.push_back(text("repaired {}: {}", path_, join(model().repairs, "; ")));
  if (model().metadata.contains(made_up_ranges_key)) {
    lines.emplace_back(
        "its INT8 ranges are made up, so times hold but results do not; `tercel quantize` measures "
        "them");
  }
  return lines;
}

std::size_t PreparedModel::input_index(std::string_view name) const {
  if (name.empty() && inputs_.size() == 1) return 0;
  const auto found = std::ranges::find(inputs_, name, &TensorInfo::name);
  if (found != inputs_.end()) return found - inputs_.begin();
  std::vector<std::string> names;
  names.reserve(inputs_.size());
  for (const TensorInfo& input : inputs_) names.push_back(text("'{}'", input.name));
  fail("{}: {}; its inputs are {}", path_,
       name.empty() ? "each input must be named" : text("it has no input '{}'", name), join(names));
}

std::optional<Shape> PreparedModel::built_shape(const std::string& input) const {
  const auto built = model().metadata.find(shape_key(input));
  if (built == model().metadata.end()) return std::nullopt;
  return parse_shape(built->second);
}

TensorTypes PreparedModel::input_types(const Shapes& shapes, Index batch) const {
  std::vector<const Shape*> given(inputs_.size());
  for (const auto& [name, shape] : shapes) given[input_index(name)] = &shape;
  TensorTypes types;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    Shape shape = in_context(path_, [&] {
      return given[i] != nullptr ? *given[i]
                                 : default_shape(inputs_[i], built_shape(inputs_[i].name));
    });
    if (given[i] == nullptr && batch > 0 && !shape.empty()) shape[0] = batch;
    types.push_back({inputs_[i].dtype, std::move(shape)});
  }
  return types;
}

BatchedGraph PreparedModel::specialize(const TensorTypes& inputs, bool is_for_gpu) const {
  return in_context(path_, [&] {
    BatchedGraph batched = specialize_for_batch(model(), inputs);
    bound_rows(batched.graph, is_for_gpu);
    lower(batched.graph);
    return batched;
  });
}

void PreparedModel::save(const std::filesystem::path& path, bool overwrite,
                         const TensorTypes& inputs, KernelCache::Entries entries) const {
  FileGuard guard(overwrite);
  for (const std::filesystem::path& source : file_.sources) guard.reads(source);
  guard_engine_file(guard, path, file_.path);

  Model saved = model().clone();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    saved.metadata[shape_key(inputs_[i].name)] = to_string(inputs[i].shape);
  }
  // What the source file holds for other hardware is passed on.
  entries.insert(file_.entries.begin(), file_.entries.end());
  FileWatch sources = files_;
  const FileWatch::Scope watching(sources);
  write_engine_file(path, &saved, entries);
}

}  // namespace tercel
