#include "engine/loaded_model.h"

#include "base/stopwatch.h"
#include "base/strings.h"
#include "compiler/compiler.h"
#include "engine/engine_file.h"
#include "engine/entry_memory.h"
#include "engine/precision.h"
#include "passes/pipeline.h"

namespace tercel {
namespace {

// An engine file keeps its build options in the model's metadata.
const char* const precision_key = "tercel.precision";
std::string shape_key(const std::string& input) { return "tercel.shape." + input; }

ModelFile read_prepared(const std::string& path, const Options& options,
                        const LoadedModel::Change& change) {
  ModelFile file = in_context(path, [&] {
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
    metadata[precision_key] = options.precision == Precision::fp32 ? "fp32" : "fp16";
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

LoadedModel::LoadedModel(const std::filesystem::path& path, Options options, const Change& change)
    : path_(path.string()),
      options_(std::move(options)),
      file_(read_prepared(path_, options_, change)),
      inputs_(describe(model().inputs)),
      outputs_(describe(model().outputs)) {
  device_start_seconds_ = seconds_for([&] { device_ = Device::parse(options_.device); });
  const DType dtype = is_on_gpu() ? choose_gpu_dtype() : DType::f32;

  user_cache_.emplace(text("{} {} {} {}", TERCEL_VERSION, file_.fingerprint,
                           device_.gpu.value_or(-1), to_string(dtype)));
  // The user's entries come first: they include replacements for damaged ones of the file.
  KernelCache::Entries stored = user_cache_->load();
  stored.insert(file_.entries.begin(), file_.entries.end());
  kernels_ = std::make_shared<KernelCache>(std::move(stored), EntryMemory());

  device_start_seconds_ +=
      seconds_for([&] { backend_ = device_.create_backend(dtype, options_.threads, kernels_); });
  if (!model().repairs.empty()) note(text("repaired {}: {}", path_, join(model().repairs, "; ")));
  if (model().metadata.contains(made_up_ranges_key)) {
    note(
        "its INT8 ranges are made up, so times hold but results do not; `tercel quantize` measures "
        "them");
  }
}

DType LoadedModel::choose_gpu_dtype() {
  const auto chosen = model().metadata.find(precision_key);
  const bool is_chosen = chosen != model().metadata.end();
  const bool fp16 =
      is_chosen ? chosen->second == "fp16" : options_.prefer_fp16 || is_fp16_model(model());
  if (!fp16) return DType::f32;
  if (!stores_integer_sums(model())) return DType::f16;
  if (is_chosen) note("the model's sums of integers would overflow FP16, so it runs in FP32");
  return DType::f32;
}

std::string LoadedModel::device_name() const {
  const BackendTraits& traits = backend_->traits();
  if (!is_on_gpu()) return traits.name;
  return text("{} ({})", traits.name, traits.dtype == DType::f16 ? "FP16" : "FP32");
}

std::size_t LoadedModel::input_index(std::string_view name) const {
  if (name.empty() && inputs_.size() == 1) return 0;
  const auto found = std::ranges::find(inputs_, name, &TensorInfo::name);
  if (found != inputs_.end()) return found - inputs_.begin();
  std::vector<std::string> names;
  names.reserve(inputs_.size());
  for (const TensorInfo& input : inputs_) names.push_back(text("'{}'", input.name));
  fail("{}: {}; its inputs are {}", path_,
       name.empty() ? "each input must be named" : text("it has no input '{}'", name), join(names));
}

std::optional<Shape> LoadedModel::built_shape(const std::string& input) const {
  const auto built = model().metadata.find(shape_key(input));
  if (built == model().metadata.end()) return std::nullopt;
  return parse_shape(built->second);
}

TensorTypes LoadedModel::input_types(const Shapes& shapes, Index batch) const {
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

Program LoadedModel::program_for(const TensorTypes& inputs) {
  const std::lock_guard lock(mutex_);
  const auto build = [&] {
    BatchedGraph batched = specialize(inputs);
    if (!batched.note.empty()) note(batched.note);
    return Program{inputs, compile(std::move(batched.graph)), batched.slices};
  };
  const Program& program =
      programs_.obtain([&](const Program& known) { return known.inputs == inputs; }, build);
  last_compiled_ = inputs;
  return program;
}

BatchedGraph LoadedModel::specialize(const TensorTypes& inputs) const {
  return in_context(path_, [&] {
    BatchedGraph batched = specialize_for_batch(model(), inputs);
    lower(batched.graph);
    return batched;
  });
}

std::shared_ptr<const Plan> LoadedModel::compile(Graph graph) {
  const std::lock_guard lock(mutex_);
  auto plan = in_context(path_, [&] {
    fuse(graph);
    return tercel::compile(std::move(graph), backend_, {.progress = options_.on_progress});
  });
  if (auto made = kernels_->new_entries(); made.size() > entries_in_user_cache_) {
    entries_in_user_cache_ = made.size();
    user_cache_->add(std::move(made));
  }
  if (is_on_gpu()) report_fallback(*plan);
  return plan;
}

void LoadedModel::report_fallback(const Plan& plan) {
  std::vector<const Node*> nodes;
  std::set<std::string> kinds;
  for (const Step& step : plan.steps) {
    if (step.kernel) continue;
    nodes.push_back(step.nodes.front());
    kinds.insert(nodes.back()->source.op_type);
  }
  if (nodes.empty()) return;
  const std::string summary =
      text("the GPU leaves {} of {} steps to the CPU ({}), first {}", nodes.size(),
           plan.steps.size(), join(kinds), nodes[0]->describe());
  if (options_.strict)
    fail(ErrorKind::unsupported, "{}: {}; drop --strict to allow that", path_, summary);
  note(summary);
}

void LoadedModel::note(const std::string& line) {
  const std::lock_guard lock(mutex_);
  if (options_.on_note && notes_given_.insert(line).second) options_.on_note(printable(line));
}

void LoadedModel::save(const std::filesystem::path& path, bool overwrite) {
  FileGuard guard(overwrite);
  for (const std::filesystem::path& source : file_.sources) guard.reads(source);
  guard_engine_file(guard, path, file_.path);

  const std::lock_guard lock(mutex_);
  Model saved = model().clone();
  for (std::size_t i = 0; i < last_compiled_.size(); ++i) {
    saved.metadata[shape_key(inputs_[i].name)] = to_string(last_compiled_[i].shape);
  }
  // What the source file holds for other hardware is passed on.
  KernelCache::Entries entries = kernels_->entries();
  entries.insert(file_.entries.begin(), file_.entries.end());
  write_engine_file(path, &saved, entries);
}

}  // namespace tercel
