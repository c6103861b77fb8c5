#include "vision/heads/head.h"

#include <algorithm>

#include "base/strings.h"

namespace tercel {
namespace {

using Heads = std::vector<const Head*>;

/// What each task is called: by --task, in messages, in Ultralytics' metadata, and at the end of
/// the names of Transformers' architectures.
struct TaskNames {
  const char* flag;
  const char* noun;
  std::string_view ultralytics;
  std::string_view transformers;
};

constexpr std::array<TaskNames, 11> task_names{{
    {"classify", "classifier", "classify", "ForImageClassification"},
    {"detect", "detector", "detect", "ForObjectDetection"},
    {"instance-segment", "detector with masks", "segment", "ForInstanceSegmentation"},
    {"pose", "pose estimator", "pose", "ForPoseEstimation"},
    {"face", "face detector"},
    {"obb", "detector of turned boxes", "obb"},
    {"ocr", "text model"},
    {"segment", "segmenter", "semantic", "ForSemanticSegmentation"},
    {"matte", "matting model", "", "ForImageMatting"},
    {"depth", "depth estimator", "depth", "ForDepthEstimation"},
    {"embed", "feature extractor", "", "ModelWithProjection"},
}};

std::optional<Task> stated_task(const Outline& outline) {
  if (outline.task) return outline.task;
  if (const std::string name = outline.says("tercel.task"); !name.empty()) return task_named(name);
  const auto* found = std::ranges::find_if(task_names, [&](const TaskNames& it) {
    return (!it.ultralytics.empty() && outline.says("task") == it.ultralytics) ||
           (!it.transformers.empty() &&
            outline.says("tercel.architecture").ends_with(it.transformers));
  });
  if (found == task_names.end()) return std::nullopt;
  return static_cast<Task>(found - task_names.begin());
}

std::vector<std::string> names_of(std::span<const Head* const> heads) {
  std::vector<std::string> names(heads.size());
  std::ranges::transform(heads, names.begin(), &Head::name);
  std::ranges::sort(names);
  return names;
}

bool has_evidence(const Match& match) { return match > Match{.fits = true}; }

/// The heads for `task`, or for any, that nothing speaks more strongly against than for.
Heads best_heads(const Outline& outline, std::optional<Task> task) {
  Heads best;
  Match strongest{.fits = true};
  for (const Head* head : all_heads()) {
    if (task && head->task != *task) continue;
    const Match match = head->match(outline);
    if (match < strongest) continue;
    if (match > strongest) best.clear();
    strongest = match;
    best.push_back(head);
  }
  return best;
}

bool serves(const Head& head, Task need) {
  return need == Task::detect ? head.finds_objects() : head.task == need;
}

/// "--task depth or --task matte", or the same of --head if the tasks do not tell them apart.
std::string ways_to_choose(const Heads& heads) {
  std::set<std::string> tasks;
  for (const Head* head : heads) tasks.insert(name_of(head->task));
  return tasks.size() > 1 ? "--task " + join(tasks, " or --task ")
                          : "--head with one of " + join(names_of(heads));
}

[[noreturn]] void refuse_unknown(const Outline& outline, std::optional<Task> task,
                                 const Heads& possible) {
  std::string advice =
      possible.empty() ? "" : text("If it is a known one, say {}. ", ways_to_choose(possible));
  if (const Heads others = best_heads(outline, std::nullopt);
      task && others.size() == 1 && has_evidence(others[0]->match(outline))) {
    advice = text("They look like those of --task {}. ", name_of(others[0]->task));
  }
  fail(ErrorKind::unsupported,
       "no known head matches its outputs, {}{}. {}`tercel run` gives the tensors, and the C++ and "
       "Python APIs take a decoder of your own, as examples/custom_decoder.cpp shows",
       outline.describe_outputs(), task ? text(", for the task '{}'", name_of(*task)) : "", advice);
}

const Head& find_head(const Outline& outline, std::optional<Task> needs) {
  if (const std::string name = outline.says("tercel.head"); !name.empty()) {
    const Head& head = head_named(name);
    if (head.match(outline).fits) return head;
    fail("the head {} cannot read outputs {}; leave --head out, or see docs/tasks.md", name,
         outline.describe_outputs());
  }
  if (const std::string name = outline.says("tercel.likely_head"); !name.empty()) {
    if (head_named(name).match(outline).fits) return head_named(name);
  }
  const std::optional<Task> task = stated_task(outline);
  Heads best = best_heads(outline, task);
  const bool is_known = !best.empty() && (task || has_evidence(best[0]->match(outline)));
  // Where nothing is known, the advice is about plain boxes or classes, if those are what is
  // needed.
  const auto is_needed = [&](const Head* head) {
    return needs && (is_known ? serves(*head, *needs) : head->task == *needs);
  };
  if (std::ranges::any_of(best, is_needed)) std::erase_if(best, std::not_fn(is_needed));
  if (!is_known) refuse_unknown(outline, task, best);
  if (best.size() == 1) return *best[0];
  fail("its outputs, {}, can be read in more than one way; say {}", outline.describe_outputs(),
       ways_to_choose(best));
}

struct Arithmetic {
  std::string kind;
  std::vector<float> numbers;
};

/// What the graph first does to the picture, if that is arithmetic with a constant.
Arithmetic first_arithmetic(const Outline& outline) {
  const Value* pixels = outline.model->graph.inputs()[outline.picture_input];
  while (true) {
    const auto reads_values = [](const Node* it) { return it->source.op_type != "Shape"; };
    const auto found = std::ranges::find_if(pixels->readers, reads_values);
    if (found == pixels->readers.end()) return {};
    const Node& node = **found;
    if (node.is_one_of("Cast Identity Transpose Split Squeeze Unsqueeze") &&
        node.output() != nullptr) {
      pixels = node.output();
      continue;
    }
    if (!node.is_one_of("Add Sub Mul Div")) return {};
    const Value* other = node.input(node.input(0) == pixels && node.input(1) != nullptr ? 1 : 0);
    if (other == nullptr || !other->constant || other->constant.size() > 3) return {};
    return {node.source.op_type, other->constant.to_vector<float>()};
  }
}

}  // namespace

const char* name_of(Task task) { return task_names.at(static_cast<std::size_t>(task)).flag; }
const char* noun_for(Task task) { return task_names.at(static_cast<std::size_t>(task)).noun; }

Task task_named(std::string_view name) {
  std::vector<std::string> names(task_names.size());
  std::ranges::transform(task_names, names.begin(), &TaskNames::flag);
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<Task>(found - names.begin());
  fail("'{}' is not one of {}{}", name, join(names), suggestion(name, names));
}

bool Head::finds_objects() const {
  return !is_top_down &&
         (task == Task::detect || task == Task::instance_segment || task == Task::pose ||
          task == Task::face || task == Task::obb || task == Task::ocr);
}

const Head& head_named(std::string_view name) {
  const auto found = std::ranges::find(all_heads(), name, &Head::name);
  if (found != all_heads().end()) return **found;
  const std::vector<std::string> names = names_of(all_heads());
  fail("'{}' is not one of {}{}", name, join(names), suggestion(name, names));
}

const Head* recognise_head(const Outline& outline) {
  try {
    return &find_head(outline, std::nullopt);
  } catch (const Error&) {
    return nullptr;
  }
}

const Head& choose_head(const Outline& outline, std::optional<Task> needs) {
  const Head& head = find_head(outline, needs);
  if (!needs || serves(head, *needs)) return head;
  const bool has_command = head.task == Task::classify || head.task == Task::detect;
  const bool may_be_mistaken = !best_heads(outline, needs).empty() && !stated_task(outline);
  fail("this is a {} ({}), not a {}; use `tercel {}`{}", noun_for(head), outline.describe_outputs(),
       noun_for(*needs), has_command ? name_of(head.task) : "predict",
       may_be_mistaken ? text(", or insist with --task {}", name_of(*needs)) : "");
}

bool is_task_inferred(const Head& head, const Outline& outline) {
  const Match match = head.match(outline);
  if (stated_task(outline) || !outline.says("tercel.head").empty() || match.metadata || match.names)
    return false;
  return std::ranges::any_of(all_heads(), [&](const Head* other) {
    return other->task != head.task && other->match(outline).fits;
  });
}

InputSize size_for(const Head& head, const Outline& outline, const Region& region) {
  const auto own = head.size_for != nullptr ? head.size_for(outline, region) : std::nullopt;
  return outline.allowed(own.value_or(head.size));
}

Conventions conventions_for(const Head& head, const Outline& outline) {
  Conventions conventions = head.adapt != nullptr ? head.adapt(outline) : head.conventions;
  const Arithmetic first = first_arithmetic(outline);
  const std::string& kind = first.kind;
  const auto all_within = [&numbers = first.numbers](float least, float most) {
    return !numbers.empty() &&
           std::ranges::all_of(numbers, [&](float x) { return x >= least && x <= most; });
  };
  const bool takes_bytes = (kind == "Div" && all_within(127, 256)) ||
                           (kind == "Mul" && all_within(1 / 256.0F, 1 / 127.0F)) ||
                           (kind == "Sub" && all_within(90, 140)) ||
                           (kind == "Add" && all_within(-140, -90));
  const bool takes_shares =
      (kind == "Sub" && all_within(0.35F, 0.55F)) || (kind == "Add" && all_within(-0.55F, -0.35F));
  if (takes_bytes || takes_shares) {
    conventions.mean = "0";
    conventions.std = takes_bytes ? "1" : "255";
  }
  return conventions;
}

}  // namespace tercel
