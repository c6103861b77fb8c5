#pragma once

#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"

namespace tercel::onnx {

/// What ONNX Runtime's forms of attention share. They serve encoders here, and so keep no cache.
struct FusedAttention : Composite {
  Index heads;
  float stated_scale;  ///< Zero for the usual one.
  float masked_score;
  bool is_causal;

  explicit FusedAttention(Attributes& a);

  /// [B, T, heads * width] -> [B, heads, T, width].
  Value* by_head(Builder& b, Value* x) const;

  /// Of tensors by head, giving [B, T, heads * width]. `mask` and `bias` may be null.
  Value* attend(Builder& b, Value* q, Value* k, Value* v, Value* mask, Value* bias) const;

  /// The same of queries, keys and values side by side, in `widths` or else in thirds.
  Value* attend_joined(Builder& b, Value* qkv, Shape widths, Value* mask, Value* bias) const;

  static void refuse_cache(const Inputs& in, std::size_t input);
};

}  // namespace tercel::onnx
