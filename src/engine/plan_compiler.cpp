#include "engine/plan_compiler.h"

#include "base/error.h"
#include "base/stopwatch.h"
#include "compiler/compiler.h"
#include "engine/entry_memory.h"
#include "engine/precision.h"
#include "passes/pipeline.h"

namespace tercel {
namespace {

/// Those of its branches and loops stand in their place.
void add_steps_of(const Plan& plan, std::vector<const Step*>& steps) {
  for (const Step& step : plan.steps) {
    if (step.bodies.empty()) steps.push_back(&step);
    for (const auto& body : step.bodies) add_steps_of(*body, steps);
  }
}

/// Empty if every step has a kernel.
std::string describe_fallback(const Plan& plan, bool on_gpu) {
  std::vector<const Step*> steps;
  add_steps_of(plan, steps);
  std::vector<const Node*> nodes;
  std::set<std::string> kinds;
  for (const Step* step : steps) {
    if (!is_on_reference(*step)) continue;
    nodes.push_back(step->nodes.front());
    kinds.insert(nodes.back()->source.op_type);
  }
  if (nodes.empty()) return "";
  return text("the {} leaves {} of {} steps to the {} ({}), first {}", on_gpu ? "GPU" : "CPU",
              nodes.size(), steps.size(), on_gpu ? "CPU" : "slow reference", join(kinds),
              nodes[0]->describe());
}

}  // namespace

PlanCompiler::PlanCompiler(const PreparedModel& model, const Options& options,
                           std::shared_ptr<Notes> notes)
    : model_(model),
      notes_(std::move(notes)),
      is_strict_(options.strict),
      threads_(options.threads),
      progress_(options.on_progress),
      files_(model.files()) {
  device_start_seconds_ = seconds_for([&] { device_ = Device::parse(options.device); });
  const Precision precision = choose_precision(options);

  const FileWatch::Scope watching(files_);
  user_cache_.emplace(text("{} {} {} {}", TERCEL_VERSION, model.file().fingerprint, device_.name(),
                           to_string(precision)));
  // The user's entries come first: they include replacements for damaged ones of the file.
  KernelCache::Entries stored = user_cache_->load();
  stored.insert(model.file().entries.begin(), model.file().entries.end());
  kernels_ = std::make_shared<KernelCache>(std::move(stored), EntryMemory());

  device_start_seconds_ += seconds_for(
      [&] { backends_->own = device_.create_backend(precision, options.threads, kernels_); });
  if (!device_.is_gpu()) backends_->host = backends_->own;
}

Precision PlanCompiler::choose_precision(const Options& options) const {
  const Model& model = model_.model();
  const auto chosen = model.metadata.find(precision_key);
  const bool is_chosen = chosen != model.metadata.end();
  Precision precision = options.prefer_tf32 ? Precision::tf32 : Precision::fp32;
  if (options.prefer_fp16 || is_fp16_model(model)) precision = Precision::fp16;
  if (is_chosen)
    precision = in_context(precision_key, [&] { return parse_precision(chosen->second); });
  if (precision == Precision::fp32 || (!device_.is_gpu() && precision != Precision::bf16))
    return Precision::fp32;
  if (!stores_integer_sums(model))
    return precision == Precision::int8 ? Precision::fp16 : precision;
  if (is_chosen) notes_->give("the model's sums of integers need all of FP32, so it runs in that");
  return Precision::fp32;
}

std::string PlanCompiler::device_name() const {
  const BackendTraits& traits = backends_->own->traits();
  if (!device_.is_gpu()) return traits.name;
  const char* floats = traits.rounds_floats ? "TF32" : "FP32";
  return text("{} ({})", traits.name, traits.dtype == DType::f16 ? "FP16" : floats);
}

CompileLate PlanCompiler::late_compiler() const {
  return
      [backends = backends_, threads = threads_, kernels = kernels_](Graph graph, bool is_layer) {
        const std::lock_guard lock(backends->mutex);
        // The node's tensors are on the host, and only a layer repays their trip to a GPU.
        if (!is_layer && !backends->host)
          backends->host = Device().create_backend(Precision::fp32, threads, kernels);
        return tercel::compile(std::move(graph), is_layer ? backends->own : backends->host);
      };
}

std::shared_ptr<const Plan> PlanCompiler::compile(Graph graph) {
  const Repertoire repertoire = device_.is_gpu() ? Repertoire::narrow : Repertoire::wide;
  in_context(model_.path(), [&] { fuse(graph, repertoire); });
  const std::lock_guard lock(backends_->mutex);
  CompileOptions options{.progress = progress_, .files = files_};
  options.create_late_runner = std::bind_front(create_late_runner, late_compiler());
  if (!device_.is_gpu()) {
    // On the CPU a small step on the reference costs nothing, so only time can tell.
    options.on_slow_host = [notes = notes_](const Plan& slow) {
      notes->give(describe_fallback(slow, false) + ", which takes much of the time");
    };
  }
  auto plan = in_context(
      model_.path(), [&] { return tercel::compile(std::move(graph), backends_->own, options); });
  files_.expect_unchanged();
  if (auto made = kernels_->new_entries(); made.size() > entries_in_user_cache_) {
    entries_in_user_cache_ = made.size();
    user_cache_->add(std::move(made));
  }
  const std::string fallback = describe_fallback(*plan, device_.is_gpu());
  if (!fallback.empty() && is_strict_) {
    fail(ErrorKind::unsupported, "{}: {}; drop --strict to allow that", model_.path(), fallback);
  }
  if (!fallback.empty() && device_.is_gpu()) notes_->give(fallback);
  return plan;
}

}  // namespace tercel
