// Operators that rearrange elements, or ask about shapes. Nearly all expand to views.

#include <algorithm>

#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

/// A position counted from either end of an axis, brought into [low, high] without overflow.
Index clamp_position(Index position, Index length, Index low, Index high) {
  return std::min(std::max(position < 0 ? position + length : position, low), high);
}

struct Identity final : Composite {
  Values expand(Builder& /*b*/, const Inputs& in) const override { return {in[0]}; }
};

/// Optional values are not supported, so its input is a plain tensor or is left out.
struct OptionalHasElement final : Composite {
  bool reads_only_type(std::size_t /*input*/) const override { return true; }

  Values expand(Builder& b, const Inputs& in) const override {
    return {b.filled(in.has(0) ? 1 : 0, DType::boolean)};
  }
};

struct Dropout final : Composite {
  bool gives_mask;
  bool mask_is_bool;

  explicit Dropout(Attributes& a) : gives_mask(a.outputs() > 1), mask_is_bool(a.opset() >= 10) {
    a.ignore({"ratio", "seed", "is_test"});
    takes_argument(1);
    takes_argument(2);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    if (in.integer(2, 0) != 0 && in.reals(1) != Reals{0}) {
      fail(ErrorKind::unsupported,
           "training mode is not supported; export the model in evaluation mode");
    }
    if (!gives_mask) return {in[0]};
    return {in[0], b.filled(1, mask_is_bool ? DType::boolean : in[0]->dtype(), in[0]->shape())};
  }
};

struct ShapeOf final : Composite {
  Index start;
  Index end;

  explicit ShapeOf(Attributes& a) : start(a.integer("start", 0)), end(a.integer("end", 1 << 30)) {}

  bool reads_only_type(std::size_t /*input*/) const override { return true; }

  Values expand(Builder& b, const Inputs& in) const override {
    const Index rank = in[0]->rank();
    const Index first = clamp_position(start, rank, 0, rank);
    const Index last = clamp_position(end, rank, first, rank);
    const auto sizes = in[0]->shape().begin();
    return {b.constant(Tensor::from({last - first}, Shape(sizes + first, sizes + last)))};
  }
};

struct Size final : Composite {
  bool reads_only_type(std::size_t /*input*/) const override { return true; }

  Values expand(Builder& b, const Inputs& in) const override {
    return {b.constant(Tensor::from<Index>({}, {in[0]->size()}))};
  }
};

/// The product of the sizes that are not zero.
Index filled_size(Shape shape) {
  std::erase(shape, 0);
  return element_count(shape);
}

struct Reshape final : Composite {
  bool allow_zero;

  explicit Reshape(Attributes& a) : allow_zero(a.flag("allowzero")) {
    takes_argument(1, a.tensor("shape"));
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in[0];
    const Shape stated = integers(in[1]->constant);
    Shape shape = stated;
    for (Index axis = 0; axis < std::min(x->rank(), std::ssize(shape)); ++axis) {
      if (shape[axis] == 0 && !allow_zero) shape[axis] = x->shape()[axis];
    }
    if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
      *open = 1;
      // A batch of no boxes keeps its width: the zeros on the two sides cancel.
      const bool is_empty = element_count(shape) == 0;
      *open = is_empty ? filled_size(x->shape()) / filled_size(shape)
                       : x->size() / element_count(shape);
    }
    if (element_count(shape) != x->size()) {
      fail("cannot reshape {} to [{}]", to_string(x->shape()), join(stated));
    }
    return {b.reshape(x, shape)};
  }
};

struct Flatten final : Composite {
  Index axis;

  explicit Flatten(Attributes& a) : axis(a.integer("axis", 1)) {}

  Values expand(Builder& b, const Inputs& in) const override {
    const Shape& shape = in[0]->shape();
    const Index rank = in[0]->rank();
    const Index cut = axis == rank ? rank : normalize_axis(axis, rank);
    return {b.reshape(in[0], {size_between(shape, 0, cut), size_between(shape, cut, rank)})};
  }
};

struct Squeeze final : Composite {
  explicit Squeeze(Attributes& a) { takes_argument(1, a.tensor("axes")); }

  Values expand(Builder& b, const Inputs& in) const override {
    const std::vector<Index> axes = normalize_axes(in.integers(1), in[0]->rank());
    Shape shape;
    for (Index axis = 0; axis < in[0]->rank(); ++axis) {
      const Index size = in[0]->shape()[axis];
      const bool named = std::ranges::count(axes, axis) > 0;
      if (named && size != 1) fail("axis {} of {} is not 1", axis, to_string(in[0]->shape()));
      if (axes.empty() ? size != 1 : !named) shape.push_back(size);
    }
    return {b.reshape(in[0], shape)};
  }
};

struct Unsqueeze final : Composite {
  explicit Unsqueeze(Attributes& a) { takes_argument(1, a.tensor("axes")); }

  Values expand(Builder& b, const Inputs& in) const override {
    std::vector<Index> axes = normalize_axes(in.integers(1), in[0]->rank() + in[1]->size());
    std::ranges::sort(axes);
    Shape shape = in[0]->shape();
    for (const Index axis : axes) shape.insert(shape.begin() + axis, 1);
    return {b.reshape(in[0], shape)};
  }
};

struct Transpose final : Composite {
  std::vector<Index> permutation;

  explicit Transpose(Attributes& a) : permutation(a.integers("perm")) {}

  Values expand(Builder& b, const Inputs& in) const override {
    std::vector<Index> reversed = first_indices(in[0]->rank());
    std::ranges::reverse(reversed);
    return {b.transpose(in[0], permutation.empty() ? reversed : permutation)};
  }
};

struct Concatenate final : Composite {
  Index axis;

  explicit Concatenate(Attributes& a)
      : axis(a.integer("axis", a.opset() < 4 ? std::optional<Index>(1) : std::nullopt)) {}

  Values expand(Builder& b, const Inputs& in) const override {
    Values parts{in[0]};
    for (std::size_t i = 1; i < in.size(); ++i) parts.push_back(in[i]);
    return {b.concat(parts, axis)};
  }
};

struct Split final : Composite {
  Index axis;
  Index parts;

  explicit Split(Attributes& a)
      : axis(a.integer("axis", 0)), parts(static_cast<Index>(a.outputs())) {
    if (a.count("num_outputs", parts) != parts) fail("'num_outputs' is not its number of outputs");
    takes_argument(1, a.tensor("split"));
  }

  Values expand(Builder& b, const Inputs& in) const override {
    const Index length = in[0]->shape()[normalize_axis(axis, in[0]->rank())];
    Shape sizes = in.integers(1);
    if (sizes.empty()) {
      sizes.assign(parts, ceil_div(length, parts));
      sizes.back() = length - sizes.back() * (parts - 1);
    }
    Values outputs;
    Index start = 0;
    for (const Index size : sizes) {
      outputs.push_back(b.slice(in[0], axis, start, size));
      start += size;
    }
    if (start != length || std::ssize(sizes) != parts) {
      fail("cannot split an axis of {} into {} parts of [{}]", length, parts, join(sizes));
    }
    return outputs;
  }
};

struct Slice final : Composite {
  explicit Slice(Attributes& a) {
    takes_argument(1, a.tensor("starts"));
    takes_argument(2, a.tensor("ends"));
    takes_argument(3, a.tensor("axes"));
    takes_argument(4);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in[0];
    const Index count = in[1]->size();
    const Shape starts = in.integers(1);
    const Shape ends = in.integers(2);
    const Shape axes = normalize_axes(in.has(3) ? in.integers(3) : first_indices(count), x->rank());
    const Shape steps = in.has(4) ? in.integers(4) : Shape(count, 1);
    if (std::ssize(ends) != count || std::ssize(axes) != count || std::ssize(steps) != count) {
      fail("its starts, ends, axes and steps differ in number");
    }
    for (Index i = 0; i < count; ++i) {
      const Index length = x->shape()[axes[i]];
      const Index step = std::clamp(steps[i], -max_elements, max_elements);
      if (step == 0) fail("a step cannot be zero");
      const Index last = step > 0 ? length : length - 1;
      const Index start = clamp_position(starts[i], length, 0, last);
      const Index end = clamp_position(ends[i], length, step > 0 ? 0 : -1, last);
      const Index span = std::max<Index>(step > 0 ? end - start : start - end, 0);
      x = b.slice(x, axes[i], start, ceil_div(span, std::abs(step)), step);
    }
    return {x};
  }
};

struct Expand final : Composite {
  Expand() { takes_argument(1); }

  Values expand(Builder& b, const Inputs& in) const override {
    return {b.broadcast(in[0], broadcast_shapes(in[0]->shape(), integers(in[1]->constant)))};
  }
};

struct Tile final : Composite {
  Tile() { takes_argument(1); }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in[0];
    if (in[1]->size() != x->rank()) fail("it needs a count for each of {} axes", x->rank());
    const Shape repeats = in.integers(1);
    for (Index axis = 0; axis < x->rank(); ++axis) {
      if (repeats[axis] == 1) continue;
      x = b.split_axis(x, axis, {1, x->shape()[axis]});
      Shape shape = x->shape();
      shape[axis] = repeats[axis];
      x = b.merge_axes(b.broadcast(x, shape), axis, axis + 2);
    }
    return {x};
  }
};

/// DepthToSpace and SpaceToDepth.
struct MoveBlocks final : Composite {
  bool to_space;
  Index block;
  bool channel_first;  ///< Whether depth runs over channels, then blocks (CRD), or the reverse.

  explicit MoveBlocks(Attributes& a)
      : to_space(a.is("DepthToSpace")),
        block(a.count("blocksize")),
        channel_first(a.choice("mode", {"DCR", "CRD"}) == "CRD") {}

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in.ranked(0, 4, 4);
    const Shape& s = x->shape();
    if (to_space) {
      const Index channels = s[1] / (block * block);
      x = channel_first
              ? b.transpose(b.split_axis(x, 1, {channels, block, block}), {0, 1, 4, 2, 5, 3})
              : b.transpose(b.split_axis(x, 1, {block, block, channels}), {0, 3, 4, 1, 5, 2});
      return {b.reshape(x, {s[0], channels, s[2] * block, s[3] * block})};
    }
    x = b.reshape(x, {s[0], s[1], s[2] / block, block, s[3] / block, block});
    x = b.transpose(x, channel_first ? Shape{0, 1, 3, 5, 2, 4} : Shape{0, 3, 5, 1, 2, 4});
    return {b.merge_axes(x, 1, 4)};
  }
};

}  // namespace

Definitions shape_operators() {
  return {
      {"Concat", bind<Concatenate>, always},
      {"DepthToSpace", bind<MoveBlocks>, always},
      {"Dropout", bind<Dropout>, always},
      {"Expand", bind<Expand>, always},
      {"Flatten", bind<Flatten>, always},
      {"Identity", bind<Identity>, always},
      {"OptionalGetElement", bind<Identity>, always},
      {"OptionalHasElement", bind<OptionalHasElement>, folded},
      {"Reshape", bind<Reshape>, always},
      {"Shape", bind<ShapeOf>, folded},
      {"Size", bind<Size>, folded},
      {"Slice", bind<Slice>, always},
      {"SpaceToDepth", bind<MoveBlocks>, always},
      {"Split", bind<Split>, always},
      {"Squeeze", bind<Squeeze>, always},
      {"Tile", bind<Tile>, always},
      {"Transpose", bind<Transpose>, always},
      {"Unsqueeze", bind<Unsqueeze>, always},
  };
}

}  // namespace tercel::onnx
