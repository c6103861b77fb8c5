#include "ops/indexed.h"

#include <algorithm>

#include "cuda/kernels/indexed.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/steps.h"
#include "ops/roi_align.h"

namespace tercel::cuda {
namespace {

bool may_lie_outside(const Value& indices, Index length) {
  const auto is_outside = [&](Index index) { return index < -length || index >= length; };
  return !indices.constant || std::ranges::any_of(indices.constant.to_vector<Index>(), is_outside);
}

Variants region_variants(const Node& node) {
  const auto channels_last = [](const Value* value) {
    const View& view = value->view.value();
    return by_own_axes(view.with(view.transposed({0, 2, 3, 1})));
  };
  const Shape& images = node.input(0)->shape();
  const Shape& bins = node.output()->shape();
  const Index runs = ceil_div(images[1], run_length);
  const RegionArguments planned{.images = channels_last(node.input(0)),
                                .regions = by_own_axes(node.input(1)),
                                .numbers = by_own_axes(node.input(2)),
                                .output = channels_last(node.output()),
                                .rule = node.as<RoiAlign>()->rule,
                                .threads = narrow(bins[0] * bins[2] * bins[3] * runs),
                                .runs = Divisor(runs),
                                .columns = Divisor(bins[3]),
                                .rows = Divisor(bins[2]),
                                .bins_across = narrow(bins[3]),
                                .bins_down = narrow(bins[2]),
                                .image_count = narrow(images[0]),
                                .height = narrow(images[2]),
                                .width = narrow(images[3]),
                                .channels = narrow(images[1])};
  const auto launch = [&node, planned](const Launcher& launcher) {
    RegionArguments arguments = planned;
    arguments.images.data = launcher.address(node.input(0));
    arguments.regions.data = launcher.address(node.input(1));
    arguments.numbers.data = launcher.address(node.input(2));
    arguments.output.data = launcher.address(node.output());
    arguments.fault = launcher.fault;
    launcher.launch(align_regions(), Geometry::covering(planned.threads, indexed_threads),
                    arguments);
  };
  return {{.name = "regions", .launch = launch, .checks_data = true}};
}

}  // namespace

Variants gather_variants(const Node& node) {
  const View& output = node.output()->view.value();
  const auto [starts, length, stride] =
      node.as<Gather>()->source(node.input(0)->view.value(), output.shape);
  Loops loops({output, starts, node.input(1)->view->broadcast_to(output.shape)});
  const Index innermost = loops.rank() - 1;
  const bool in_runs =
      is_float(output.dtype) && loops.stride(2, innermost) == 0 && loops.stride(1, innermost) == 1;
  if (in_runs) loops.arrange(innermost, innermost);
  const GatherArguments planned{
      .walk = loops.walk(),
      .run_starts = loops.run_starts(),
      .run_axis_size = loops.run_axis_size(),
      .output = loops.strided(0, output.dtype, loops.stride(0, innermost), 0),
      .data = loops.strided(1, node.input(0)->view->dtype, 1, stride),
      .indices = loops.elements(2, *node.input(1)),
      .axis = {narrow(length), narrow(stride)}};
  const auto launch = [&node, planned, in_runs](const Launcher& launcher) {
    GatherArguments arguments = planned;
    arguments.output.data = launcher.address(node.output());
    arguments.data.data = launcher.address(node.input(0));
    arguments.indices.data = launcher.address(node.input(1));
    arguments.fault = launcher.fault;
    launcher.launch(gather(in_runs), Geometry::covering(planned.walk.count, indexed_threads),
                    arguments);
  };
  return {
      {.name = "gather", .launch = launch, .checks_data = may_lie_outside(*node.input(1), length)}};
}

Variants scatter_variants(const Node& node) {
  const Scatter& op = *node.as<Scatter>();
  const LineWalk lines({node.output(), node.input(0), node.input(1), node.input(2)}, op.axis);
  const auto elements_of = [&](const Value& value) {
    return LineElements{Divisor(lines.walk().count), Divisor(value.shape()[op.axis]),
                        value.view->strides[op.axis] != 1};
  };
  const ScatterArguments planned{.walk = lines.walk(),
                                 .output = lines.strided(0),
                                 .data = lines.strided(1),
                                 .indices = lines.strided(2),
                                 .updates = lines.strided(3),
                                 .targets = elements_of(*node.output()),
                                 .sources = elements_of(*node.input(2)),
                                 .combines = op.reduction.has_value(),
                                 .reduction = op.reduction.value_or(BinaryKind::add)};
  constexpr int most_unlisted = 4;
  const bool lists = planned.sources.length.value() > most_unlisted;
  const auto launch = [&node, planned, lists](const Launcher& launcher) {
    ScatterArguments arguments = planned;
    arguments.output.data = launcher.address(node.output());
    arguments.data.data = launcher.address(node.input(0));
    arguments.indices.data = launcher.address(node.input(1));
    arguments.updates.data = launcher.address(node.input(2));
    arguments.fault = launcher.fault;
    if (lists) {
      arguments.first_updates = reinterpret_cast<int*>(launcher.scratch);
      arguments.next_updates = arguments.first_updates + planned.targets.count();
      launcher.launch(list_updates(), Geometry::covering(planned.sources.count(), indexed_threads),
                      arguments);
    }
    launcher.launch(scatter(is_float(planned.output.element)),
                    Geometry::covering(planned.targets.count(), indexed_threads), arguments);
  };
  const Index links = Index{planned.targets.count()} + (op.reduction ? planned.sources.count() : 0);
  return {{"scatter", launch, lists ? links * Index{sizeof(int)} : 0, true}};
}

Variants sample_variants(const Node& node) {
  if (node.as<RoiAlign>()) return region_variants(node);
  const Shape& images = node.input(0)->shape();
  const Shape& points = node.input(1)->shape();
  const Index runs = ceil_div(images[3], run_length);
  const SampleArguments planned{.images = by_own_axes(node.input(0)),
                                .points = by_own_axes(node.input(1)),
                                .weights = by_own_axes(node.input(2)),
                                .output = by_own_axes(node.output()),
                                .threads = narrow(points[0] * points[1] * runs),
                                .runs = Divisor(runs),
                                .sums = Divisor(points[1]),
                                .samples = narrow(points[2]),
                                .height = narrow(images[1]),
                                .width = narrow(images[2]),
                                .channels = narrow(images[3])};
  return {{"sample", [&node, planned](const Launcher& launcher) {
             SampleArguments arguments = planned;
             arguments.images.data = launcher.address(node.input(0));
             arguments.points.data = launcher.address(node.input(1));
             arguments.weights.data = launcher.address(node.input(2));
             arguments.output.data = launcher.address(node.output());
             launcher.launch(sample(), Geometry::covering(planned.threads, indexed_threads),
                             arguments);
           }}};
}

}  // namespace tercel::cuda
