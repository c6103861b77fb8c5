#include "cuda/steps/hopper_input.h"

#include <cuda.h>

#include <algorithm>

#include "base/error.h"
#include "cuda/device.h"
#include "cuda/steps/describe.h"

namespace tercel::cuda::hopper {
namespace {

using Kind = InputPlan::Kind;

constexpr Index longest_box = 256;

/// A swizzle's pattern repeats after this many bytes, so each load starts at a multiple.
constexpr int swizzle_period = 1024;

Index reach(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation; }

/// How far from the input's end the last window starts.
Index last_corner(const WindowAxis& axis) {
  return (axis.output - 1) * axis.stride - axis.pad_begin - (axis.input - 1);
}

bool suits_halo(const ConvProblem& problem, const WeightLayout& layout) {
  return problem.taps() > 1 && problem.taps() <= 32 &&
         layout.chunk_blocks.value() <= max_halo_blocks;
}

/// Fills in what follows from the size of the box. `pitch` is the pixels from one row to the next.
InputPlan with_box(InputPlan plan, const ConvProblem& problem, const WeightLayout& layout,
                   Index pitch) {
  const int pixel_bytes = layout.chunk_channels() * 2;
  Patches& patches = plan.patches;
  patches.down = Divisor(ceil_div(patches.height, patches.patch_height));
  patches.across = Divisor(ceil_div(patches.width, patches.patch_width.value()));
  patches.box_width = plan.box_width;
  patches.box_bytes = plan.box_width * plan.box_height * pixel_bytes;
  const Index tap_steps = layout.chunk_channels() / 16;
  for (Index step = 0; step < problem.taps() * tap_steps; ++step) {
    const Index tap = step / tap_steps;
    const Index down = tap / problem.columns.kernel * problem.rows.dilation;
    const Index across = tap % problem.columns.kernel * problem.columns.dilation;
    patches.steps[step / 4][step % 4] = {
        narrow((down * pitch + across) * pixel_bytes + step % tap_steps * 32), 1U << tap};
  }
  plan.stage_bytes = round_up(patches.boxes * patches.box_bytes, swizzle_period);
  plan.pixel_tiles = narrow((patches.is_one_row ? 1 : problem.batch) * patches.down.value() *
                            patches.across.value());
  return plan;
}

template <class Function>
Function driver_function(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault), "starting");
#else
  check(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault), "starting");
#endif
  return reinterpret_cast<Function>(function);
}

}  // namespace

const char* InputPlan::name() const {
  return std::array{"matrix", "taps", "row", "patch"}[static_cast<std::size_t>(kind)];
}

std::optional<InputPlan> plan_streaming(const ConvProblem& problem, const WeightLayout& layout,
                                        int rows) {
  const auto fits_map = [](const WindowAxis& axis) {
    return axis.stride <= 8 && reach(axis) < 128 && axis.pad_begin < 128 &&
           std::abs(last_corner(axis)) < 128;
  };
  if (layout.chunk_channels() != block_depth || !fits_map(problem.rows) ||
      !fits_map(problem.columns)) {
    return std::nullopt;
  }
  // With fewer pixels than rows, the spare rows multiply whatever follows in shared memory.
  const int loaded = narrow(std::min<Index>(rows, round_up(problem.output_pixels(), 8)));
  return InputPlan{.kind = problem.is_one_by_one() ? Kind::matrix : Kind::taps,
                   .pixel_tiles = narrow(ceil_div(problem.output_pixels(), rows)),
                   .stage_bytes = loaded * line_bytes,
                   .box_width = loaded};
}

std::optional<InputPlan> plan_row(const ConvProblem& problem, const WeightLayout& layout,
                                  int rows) {
  const auto keeps_size = [](const WindowAxis& axis) {
    return axis.stride == 1 && axis.output == axis.input;
  };
  const Index width = problem.columns.input;
  const Index pixels = rows + reach(problem.rows) * width + reach(problem.columns);
  if (!suits_halo(problem, layout) || !keeps_size(problem.rows) || !keeps_size(problem.columns) ||
      pixels > 4 * rows) {
    return std::nullopt;
  }
  const Index boxes = ceil_div(pixels, longest_box);
  const InputPlan plan{
      .kind = Kind::row,
      .box_width =
          narrow(round_up(ceil_div(pixels, boxes), swizzle_period / 2 / layout.chunk_channels())),
      .patches = {.height = 1,
                  .width = narrow(problem.output_pixels()),
                  .patch_height = 1,
                  .patch_width = Divisor(rows),
                  .pad_x = narrow(problem.rows.pad_begin * width + problem.columns.pad_begin),
                  .boxes = narrow(boxes),
                  .is_one_row = true}};
  return with_box(plan, problem, layout, width);
}

std::optional<InputPlan> plan_patches(const ConvProblem& problem, const WeightLayout& layout,
                                      int rows, bool pools) {
  if (!suits_halo(problem, layout)) return std::nullopt;
  const Index scale = pools ? 2 : 1;
  const Index outputs = rows / scale / scale;
  const Index height = problem.rows.output / scale;
  const Index width = problem.columns.output / scale;
  const auto box_side = [&](const WindowAxis& axis, Index side) {
    return (side * scale - 1) * axis.stride + reach(axis) + 1;
  };

  // The fewest patches; among equals a small halo, and rows of 8 pixels, which never share a bank.
  std::optional<InputPlan> best;
  double least_cost = 0;
  for (Index across = 1; across <= std::min(width, outputs); ++across) {
    const Index down = ceil_div(height, ceil_div(height, outputs / across));
    const Index box_width = box_side(problem.columns, across);
    const Index box_height = box_side(problem.rows, down);
    if (std::max(box_width, box_height) > longest_box) continue;
    const Index each = 8 * rows + box_width * box_height + (across * scale % 8 == 0 ? 0 : rows / 2);
    const auto cost = static_cast<double>(ceil_div(height, down) * ceil_div(width, across) * each);
    if (best && cost > least_cost) continue;
    least_cost = cost;
    best = InputPlan{.kind = Kind::patch,
                     .box_width = narrow(box_width),
                     .box_height = narrow(box_height),
                     .patches = {.height = narrow(height),
                                 .width = narrow(width),
                                 .patch_height = narrow(down),
                                 .patch_width = Divisor(across),
                                 .pad_y = narrow(problem.rows.pad_begin),
                                 .pad_x = narrow(problem.columns.pad_begin),
                                 .boxes = 1,
                                 .pools = pools}};
  }
  if (!best) return std::nullopt;
  return with_box(*best, problem, layout, best->box_width);
}

TensorMap encode_map(const InputPlan& plan, const ConvProblem& problem, const WeightLayout& layout,
                     const Pixels& input) {
  static const auto encode_boxes =
      driver_function<decltype(&cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  static const auto encode_taps =
      driver_function<decltype(&cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col");

  // Every list runs from the innermost axis: channels, columns, rows, images.
  const auto wide = [](Index value) { return static_cast<cuuint64_t>(value); };
  const auto word = [](Index value) { return static_cast<cuuint32_t>(value); };
  const WindowAxis& rows = problem.rows;
  const WindowAxis& columns = problem.columns;
  std::array sizes = {wide(problem.in_channels), wide(columns.input), wide(rows.input),
                      wide(problem.batch)};
  if (plan.kind == Kind::matrix || plan.kind == Kind::row) {
    sizes = {sizes[0], sizes[1] * sizes[2] * sizes[3], 1, 1};
  }
  const cuuint64_t pixel_bytes = wide(input.stride) * 2;
  const std::array strides = {pixel_bytes, pixel_bytes * sizes[1],
                              pixel_bytes * sizes[1] * sizes[2]};
  const int channels = layout.chunk_channels();
  const CUtensorMapSwizzle swizzle = channels == 64   ? CU_TENSOR_MAP_SWIZZLE_128B
                                     : channels == 32 ? CU_TENSOR_MAP_SWIZZLE_64B
                                                      : CU_TENSOR_MAP_SWIZZLE_32B;
  const CUtensorMapL2promotion promotion =
      problem.in_channels >= 64 || problem.in_channels == input.stride
          ? CU_TENSOR_MAP_L2_PROMOTION_L2_128B
          : CU_TENSOR_MAP_L2_PROMOTION_NONE;

  TensorMap map{};
  static_assert(sizeof(TensorMap) == sizeof(CUtensorMap));
  auto* const encoded = reinterpret_cast<CUtensorMap*>(&map);
  CUresult status = CUDA_SUCCESS;
  if (plan.kind == Kind::taps) {
    const std::array first = {narrow(-columns.pad_begin), narrow(-rows.pad_begin)};
    const std::array last = {narrow(last_corner(columns)), narrow(last_corner(rows))};
    const std::array steps = {word(1), word(columns.stride), word(rows.stride), word(1)};
    status = encode_taps(encoded, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 4, input.data, sizes.data(),
                         strides.data(), first.data(), last.data(), channels, plan.box_width,
                         steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, promotion,
                         CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  } else {
    const std::array box = {word(channels), word(plan.box_width), word(plan.box_height), word(1)};
    const std::array steps = {word(1), word(1), word(1), word(1)};
    status = encode_boxes(encoded, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 4, input.data, sizes.data(),
                          strides.data(), box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                          swizzle, promotion, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  }
  if (status != CUDA_SUCCESS) {
    fail("the GPU's driver refused a tensor map (error {}); set TERCEL_CUDA_ISA=sm_80",
         static_cast<int>(status));
  }
  return map;
}

}  // namespace tercel::cuda::hopper
