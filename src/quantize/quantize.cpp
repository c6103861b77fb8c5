#include "quantize/quantize.h"

#include <algorithm>

#include "base/error.h"
#include "engine/precision.h"
#include "passes/open_batch.h"
#include "quantize/calibrator.h"
#include "quantize/standardize.h"

namespace tercel::quantize {
namespace {

/// Standardises the model, and gives the layers that can run in integers.
Names find_layers(Model& model) {
  if (is_quantized(model)) fail("it is quantised already; start from the floating-point model");
  redeclare_outputs(model);
  standardize(model);
  Names layers;
  for (const Node& node : model.graph.nodes()) {
    if (is_layer(node) && obstacle(node) == nullptr) layers.insert(node.output()->name);
  }
  if (layers.empty()) fail("it has no convolution or matrix product that can run in integers");
  return layers;
}

/// `left_out` has those that could run in integers and do not.
Report list_layers(const Model& model, const std::map<std::string, FloatLayer>& left_out) {
  Report report;
  for (const Node& node : model.graph.nodes()) {
    if (!is_layer(node)) continue;
    ++report.layers;
    const std::string& output = node.output()->name;
    const char* always = obstacle(node);
    if (always == nullptr && !left_out.contains(output)) continue;
    report.float_layers.push_back(always != nullptr ? FloatLayer{.reason = always}
                                                    : left_out.at(output));
    report.float_layers.back().node = node.name.empty() ? output : node.name;
  }
  std::ranges::stable_sort(report.float_layers, std::greater(), &FloatLayer::error);
  return report;
}

Report with_grids(Model& model,
                  const std::function<std::optional<Grid>(const Names& group)>& grid_of) {
  Names layers = find_layers(model);
  Parameters parameters;
  for (const Names& group : groups_for(model.graph, layers)) {
    const std::optional<Grid> grid = grid_of(group);
    for (const std::string& name : grid ? group : Names()) parameters.grids[name] = *grid;
  }
  std::map<std::string, FloatLayer> left_out;
  for (const Node& node : model.graph.nodes()) {
    if (!is_layer(node) || !layers.contains(node.output()->name)) continue;
    const std::string& name = node.output()->name;
    if (const auto grid = parameters.grids.find(stored_input(node)->name);
        grid != parameters.grids.end()) {
      parameters.layers[name] = quantize_layer(node, grid->second, nullptr);
    } else {
      left_out[name].reason = "the cache lacks its input";
      layers.erase(name);
    }
  }
  if (layers.empty())
    fail("the calibration cache names no layer's input; use the one that was made for this model");
  Report report = list_layers(model, left_out);
  insert_pairs(model, parameters, layers);
  return report;
}

}  // namespace

Report from_samples(Model& model, const Samples& samples, const Calibration& options) {
  Names layers = find_layers(model);
  Calibrator calibrator(model, layers, samples, options);
  const double error_with_all = calibrator.error_with(layers);
  double error = error_with_all;
  std::map<std::string, FloatLayer> left_out;
  if (error > options.max_error) {
    const std::vector<Sensitivity> ranking = calibrator.rank_layers();
    const auto without_worst = [&](std::size_t count) {
      Names rest;
      for (const Sensitivity& layer : std::span(ranking).subspan(count)) rest.insert(layer.name);
      return rest;
    };
    // Doubles the count until it is enough, then halves the gap.
    std::size_t too_few = 0;
    std::size_t enough = ranking.size();
    for (error = 0; too_few + 1 < enough;) {
      const std::size_t count = std::min(2 * too_few + 1, (too_few + enough) / 2);
      const double left = calibrator.error_with(without_worst(count));
      if (left <= options.max_error) error = left;
      (left <= options.max_error ? enough : too_few) = count;
    }
    layers = without_worst(enough);
    for (const Sensitivity& layer : std::span(ranking).first(enough)) {
      left_out[layer.name] = {"", text("alone it gives an error of {:.3g}", layer.error),
                              layer.error};
    }
  }
  Report report = list_layers(model, left_out);
  report.inputs = calibrator.input_types();
  report.error = error;
  report.error_with_all_layers = error_with_all;
  if (options.fills_cache) report.cache = calibrator.cache();
  insert_pairs(model, calibrator.parameters(), layers);
  return report;
}

Report from_cache(Model& model, const std::filesystem::path& cache) {
  const Cache scales = in_context(cache.string(), [&] { return read_cache(cache); });
  return with_grids(model, [&](const Names& group) -> std::optional<Grid> {
    float largest = 0;
    for (const std::string& name : group) {
      // An FP16 input is known by the name that it has ahead of its cast.
      const auto found =
          scales.find(name.ends_with("/float32") ? name.substr(0, name.rfind('/')) : name);
      if (found != scales.end()) largest = std::max(largest, found->second);
    }
    return largest > 0 ? std::optional(Grid{largest}) : std::nullopt;
  });
}

void with_made_up_ranges(Model& model) {
  // With a zero point, as measured ranges have, so that the same kernels run.
  with_grids(model, [](const Names& /*group*/) { return Grid::over(-2, 6, false); });
  model.metadata[made_up_ranges_key] = "1";
}

}  // namespace tercel::quantize
