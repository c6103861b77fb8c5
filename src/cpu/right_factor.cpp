#include "cpu/right_factor.h"

#include "cpu/product.h"

namespace tercel::cpu {
namespace {

void copy_scaled(const Microkernels& micro, Strided from, float scale, Rows<float> to,
                 Extent extent) {
  micro.copy(from, to, extent);
  if (scale != 1) micro.unary({UnaryKind::affine, scale, 0}, to, to, extent);
}

class FactorInVectors final : public RightFactor {
 public:
  FactorInVectors(const Target& target, Extent extent, std::vector<Index> row_offsets,
                  ScratchPlan& plan)
      : micro_(target.micro),
        depth_(extent.rows),
        columns_(extent.columns),
        multiplier_(micro_, depth_, std::ssize(row_offsets), plan),
        panel_(plan.reserve(depth_ * micro_.panel_width)),
        row_offsets_(std::move(row_offsets)),
        depth_offsets_(spaced_offsets(depth_, 1)) {}

  void multiply(const Operands& operands, Scratch scratch) const override {
    const auto& [left, rows, right, scale, output] = operands;
    for (Index first = 0; first < columns_; first += micro_.panel_width) {
      const Index count = std::min(micro_.panel_width, columns_ - first);
      const Rows<float> panel{panel_.in(scratch), round_up(count, micro_.lanes)};
      copy_scaled(micro_,
                  {right.data + first * right.column_stride, right.row_stride, right.column_stride},
                  scale, panel, {depth_, count});
      multiplier_.multiply({.a = left,
                            .row_offsets = row_offsets_.data(),
                            .depth_offsets = depth_offsets_.data(),
                            .rows = rows,
                            .depth = depth_,
                            .columns = count,
                            .b = panel.data,
                            .initial = Multiplier::zeros(),
                            .to = {.output = {output.data + first, output.stride}}},
                           scratch);
    }
  }

 private:
  const Microkernels& micro_;
  Index depth_;
  Index columns_;
  Multiplier multiplier_;
  Slot<float> panel_;
  std::vector<Index> row_offsets_;
  std::vector<Index> depth_offsets_;
};

/// For so few rows that packing the factor would take longer than multiplying it.
class FactorInPlace final : public RightFactor {
 public:
  static constexpr Index most_rows = 4;

  FactorInPlace(const Target& target, Extent extent, Index left_stride)
      : micro_(target.micro), extent_(extent), left_stride_(left_stride) {}

  void multiply(const Operands& operands, Scratch /*scratch*/) const override {
    const auto& [left, rows, right, scale, output] = operands;
    const Extent extent{rows, extent_.columns};
    if (right.row_stride == 1) {
      micro_.dot_products({.a = {left, left_stride_},
                           .b = {right.data, right.column_stride},
                           .extent = extent,
                           .depth = extent_.rows,
                           .to = {.output = output}});
    } else {
      micro_.combine_rows({left, left_stride_}, {right.data, right.row_stride}, extent_.rows,
                          output, extent);
    }
    if (scale != 1) micro_.unary({UnaryKind::affine, scale, 0}, output, output, extent);
  }

 private:
  const Microkernels& micro_;
  Extent extent_;
  Index left_stride_;
};

/// Both factors are rounded to BF16.
class FactorInTiles final : public RightFactor {
 public:
  FactorInTiles(const Target& target, Extent extent, std::vector<Index> row_offsets,
                ScratchPlan& plan)
      : micro_(target.micro),
        unit_(*target.tiles.bf16),
        row_{0, extent.rows},
        columns_(extent.columns),
        depth_(ceil_div(extent.rows * unit_.element_bytes, tile_row_bytes)),
        stride_(gathered_stride(depth_)),
        left_(plan.reserve<Byte>(round_up(std::ssize(row_offsets), tile_side) * stride_)),
        column_floats_(plan.reserve(block_side * extent.rows)),
        column_words_(plan.reserve<Byte>(block_side * stride_)),
        panel_(plan.reserve(depth_ * tile_side * block_side)),
        sums_(plan.reserve(round_up(std::ssize(row_offsets), tile_side) * block_side)),
        row_offsets_(std::move(row_offsets)),
        column_offsets_(spaced_offsets(block_side, extent.rows)) {}

  void multiply(const Operands& operands, Scratch scratch) const override {
    const Rows<Byte> left{left_.in(scratch), stride_};
    const Rows<float> sums{sums_.in(scratch), block_side};
    unit_.gather({operands.left, row_offsets_.data(), operands.rows, &row_, 1, left});
    unit_.acquire();
    for (Index first = 0; first < columns_; first += block_side) {
      const Range columns{first, std::min(first + block_side, columns_)};
      const Byte* panel = pack(operands, columns, scratch);
      for (Index row = 0; row < operands.rows; row += block_side) {
        const Index rows = std::min(block_side, operands.rows - row);
        unit_.multiply({.a = {left[row], stride_},
                        .b = panel,
                        .tiles = {ceil_div(rows, tile_side), ceil_div(columns.size(), tile_side)},
                        .depth = depth_,
                        .sums = {sums[row], block_side}});
      }
      micro_.copy({sums.data, block_side}, {operands.output.data + first, operands.output.stride},
                  {operands.rows, columns.size()});
    }
    unit_.release();
  }

 private:
  /// Rounding a column as if it were a row pairs up its elements, and the pairs move like floats.
  const Byte* pack(const Operands& operands, Range columns, Scratch scratch) const {
    const Strided& right = operands.right;
    const Rows<float> floats{column_floats_.in(scratch), row_.length};
    const Rows<Byte> words{column_words_.in(scratch), stride_};
    copy_scaled(
        micro_,
        {right.data + columns.begin * right.column_stride, right.column_stride, right.row_stride},
        operands.scale, floats, {columns.size(), row_.length});
    unit_.gather({floats.data, column_offsets_.data(), columns.size(), &row_, 1, words});
    micro_.copy({reinterpret_cast<const float*>(words.data), 1, stride_ / Index{sizeof(float)}},
                {panel_.in(scratch), round_up(columns.size(), tile_side)},
                {depth_ * tile_side, columns.size()});
    return reinterpret_cast<const Byte*>(panel_.in(scratch));
  }

  const Microkernels& micro_;
  const TileKernels& unit_;
  WindowRun row_;
  Index columns_;
  Index depth_;  ///< In tiles.
  Index stride_;
  Slot<Byte> left_;
  Slot<float> column_floats_;
  Slot<Byte> column_words_;
  Slot<float> panel_;
  Slot<float> sums_;
  std::vector<Index> row_offsets_;
  std::vector<Index> column_offsets_;
};

}  // namespace

std::unique_ptr<RightFactor> make_right_factor(const Target& target, const Layout& matrices,
                                               Index most_rows, Index left_stride,
                                               ScratchPlan& plan) {
  const Extent extent{matrices.shape.rbegin()[1], matrices.shape.back()};
  const bool has_long_runs = matrices.strides.rbegin()[1] == 1
                                 ? extent.rows >= 16
                                 : matrices.strides.back() == 1 && extent.columns >= 16;
  if (most_rows <= FactorInPlace::most_rows && has_long_runs)
    return std::make_unique<FactorInPlace>(target, extent, left_stride);
  std::vector<Index> row_offsets = spaced_offsets(most_rows, left_stride);
  if (target.tiles.bf16 != nullptr && std::min(extent.rows, extent.columns) >= tile_side) {
    return std::make_unique<FactorInTiles>(target, extent, std::move(row_offsets), plan);
  }
  return std::make_unique<FactorInVectors>(target, extent, std::move(row_offsets), plan);
}

}  // namespace tercel::cpu
