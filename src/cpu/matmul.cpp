// Products of two computed matrices, and attention, which is two of them around a softmax.

#include "ops/matmul.h"

#include "cpu/blocks.h"
#include "cpu/kernels.h"
#include "cpu/product.h"
#include "cpu/right_factor.h"

namespace tercel::cpu {
namespace {

/// Each block of rows packs the right-hand matrix anew, so blocks are large.
constexpr Index most_block_rows = 256;

/// The view with its leading axes broadcast to those of `output`.
View with_leading_axes(const Value& value, const Value& output) {
  Shape shape = output.shape();
  std::copy(value.shape().end() - 2, value.shape().end(), shape.end() - 2);
  return value.view->with(value.view->broadcast_to(shape));
}

View transposed(View view) {
  std::swap(view.shape.back(), view.shape[view.rank() - 2]);
  std::swap(view.strides.back(), view.strides[view.rank() - 2]);
  return view;
}

Index row_stride(const View& view) { return view.strides[view.rank() - 2]; }

/// Rows of one of the matrices in a batch.
struct RowBlock {
  Index matrix;
  Range rows;

  Index offset_in(const View& view) const {
    return offset_at(view, view.rank() - 2, matrix) + rows.begin * row_stride(view);
  }
};

/// Divides the rows of all of an output's matrices among tasks.
class RowBlocks {
 public:
  RowBlocks(const Target& target, const Value& output, Index most_rows)
      : rows_(output.shape()[output.rank() - 2]),
        matrices_(output.size() / rows_ / output.shape().back()),
        per_matrix_(std::max(ceil_div(rows_, most_rows),
                             std::min(ceil_div(target.threads, matrices_), ceil_div(rows_, 12)))) {}

  Index count() const { return matrices_ * per_matrix_; }
  Index most_rows() const { return ceil_div(rows_, per_matrix_); }

  RowBlock operator[](Index task) const {
    return {task / per_matrix_, Range{0, rows_}.part(task % per_matrix_, per_matrix_)};
  }

 private:
  Index rows_;
  Index matrices_;
  Index per_matrix_;
};

/// The matrices of a view, as the right factors of products with blocks of rows.
class RightMatrices {
 public:
  RightMatrices(const Target& target, View view, Index most_rows, Index left_stride,
                ScratchPlan& plan)
      : view_(std::move(view)),
        factor_(make_right_factor(target, view_, most_rows, left_stride, plan)) {}

  void multiply(const Frame& frame, const RowBlock& block, const float* left, float scale,
                Rows<float> output, Scratch scratch) const {
    const float* right = frame.at(view_) + offset_at(view_, view_.rank() - 2, block.matrix);
    factor_->multiply(
        {left, block.rows.size(), {right, row_stride(view_), view_.strides.back()}, scale, output},
        scratch);
  }

 private:
  View view_;
  std::unique_ptr<RightFactor> factor_;
};

class MatMulKernel final : public CpuKernel {
 public:
  MatMulKernel(const Target& target, const Node& node)
      : scale_(node.as<MatMul>()->scale),
        left_(with_leading_axes(*node.input(0), *node.output())),
        output_(node.output()->view.value()),
        blocks_(target, *node.output(), most_block_rows),
        right_(target, with_leading_axes(*node.input(1), *node.output()), blocks_.most_rows(),
               row_stride(left_), scratch_plan) {}

  std::string name() const override { return "matmul"; }

  void run(const Frame& frame) const override {
    frame.for_each(blocks_.count(), [&](Index task, Scratch scratch) {
      const RowBlock block = blocks_[task];
      right_.multiply(frame, block, frame.at(left_) + block.offset_in(left_), scale_,
                      {frame.at(output_) + block.offset_in(output_), row_stride(output_)}, scratch);
    });
  }

 private:
  float scale_;
  View left_;
  View output_;
  RowBlocks blocks_;
  RightMatrices right_;
};

/// The scores of a block of queries live in scratch alone.
class AttentionKernel final : public CpuKernel {
 public:
  AttentionKernel(const Target& target, const Node& node)
      : micro_(target.micro),
        scale_(node.as<Attention>()->scale),
        queries_(node.input(0)->view.value()),
        output_(node.output()->view.value()),
        key_count_(node.input(1)->shape()[queries_.rank() - 2]),
        score_stride_(round_up(key_count_, 16)),
        blocks_(target, *node.output(),
                std::clamp<Index>(most_scores / key_count_, 96, most_block_rows)),
        keys_(target, transposed(node.input(1)->view.value()), blocks_.most_rows(),
              row_stride(queries_), scratch_plan),
        values_(target, node.input(2)->view.value(), blocks_.most_rows(), score_stride_,
                scratch_plan),
        scores_(scratch_plan.reserve(blocks_.most_rows() * score_stride_)),
        factors_(scratch_plan.reserve(blocks_.most_rows() * micro_.lanes)) {
    const Index grid_columns = node.input(4) != nullptr ? node.input(4)->shape().back() : 1;
    for (std::size_t i = 3; node.input(i) != nullptr; ++i) {
      Shape shape = queries_.shape;
      shape.back() = i == 3 ? key_count_ / grid_columns : grid_columns;
      const View& view = *node.input(i)->view;
      masks_.push_back({view.with(view.broadcast_to(shape)),
                        scratch_plan.reserve(blocks_.most_rows() * shape.back())});
    }
  }

  std::string name() const override { return "attention"; }

  void run(const Frame& frame) const override {
    frame.for_each(blocks_.count(), [&](Index task, Scratch scratch) {
      const RowBlock block = blocks_[task];
      const Extent extent{block.rows.size(), key_count_};
      const Rows<float> scores{scores_.in(scratch), score_stride_};
      keys_.multiply(frame, block, frame.at(queries_) + block.offset_in(queries_), scale_, scores,
                     scratch);
      if (!masks_.empty()) add_masks(frame, block, scores, scratch);
      // The output has fewer elements to normalise than the scores have.
      const Rows<float> factors{factors_.in(scratch), micro_.lanes};
      const Rows<float> output{frame.at(output_) + block.offset_in(output_), row_stride(output_)};
      micro_.exponentiate(scores, factors, extent);
      values_.multiply(frame, block, scores.data, 1, output, scratch);
      micro_.binary(BinaryKind::multiply, output, {factors, true}, output,
                    {extent.rows, output_.shape.back()});
    });
  }

 private:
  static constexpr Index most_scores = 65536;

  struct Mask {
    View view;
    Slot<float> spare;
  };

  void add_masks(const Frame& frame, const RowBlock& block, Rows<float> scores,
                 Scratch scratch) const {
    const auto read = [&](const Mask& mask) {
      const Extent extent{block.rows.size(), mask.view.shape.back()};
      return Block(frame, mask.view, block.offset_in(mask.view), extent)
          .read(micro_, mask.spare.in(scratch));
    };
    const Rows<const float> first = read(masks_[0]);
    if (masks_.size() == 1)
      return micro_.binary(BinaryKind::add, scores, first, scores, {block.rows.size(), key_count_});
    const Rows<const float> by_column = read(masks_[1]);
    const Index width = masks_[1].view.shape.back();
    for (Index query = 0; query < block.rows.size(); ++query) {
      for (Index row = 0; row < key_count_ / width; ++row) {
        const auto add = [by_row = first[query][row]](float score, float term) {
          return score + (by_row + term);
        };
        float* const line = scores[query] + row * width;
        std::transform(line, line + width, by_column[query], line, add);
      }
    }
  }

  const Microkernels& micro_;
  float scale_;
  View queries_;
  View output_;
  std::vector<Mask> masks_;  ///< None, one, or the terms of a grid.
  Index key_count_;
  Index score_stride_;
  RowBlocks blocks_;
  RightMatrices keys_;
  RightMatrices values_;
  Slot<float> scores_;
  Slot<float> factors_;
};

}  // namespace

std::unique_ptr<CpuKernel> compile_matmul(const Target& target, const Node& node) {
  return std::make_unique<MatMulKernel>(target, node);
}

std::unique_ptr<CpuKernel> compile_attention(const Target& target, const Node& node) {
  return std::make_unique<AttentionKernel>(target, node);
}

}  // namespace tercel::cpu
