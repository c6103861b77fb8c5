// RNN, GRU and LSTM, unrolled into a few primitives for each step.

#include <algorithm>
#include <cctype>

#include "graph/limits.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

std::vector<Unary> read_activations(Attributes& a, const std::vector<std::string>& defaults,
                                    Index directions) {
  std::vector<std::string> names = a.strings("activations");
  const std::size_t needed = defaults.size() * directions;
  if (names.empty()) {
    while (names.size() < needed) names.insert(names.end(), defaults.begin(), defaults.end());
  }
  if (names.size() < needed) fail("it needs {} activations, not {}", needed, names.size());

  // Each function that has a parameter takes the next from its list.
  std::vector<float> alphas = a.reals("activation_alpha");
  std::vector<float> betas = a.reals("activation_beta");
  const auto next = [](std::vector<float>& list, float fallback) {
    if (list.empty()) return fallback;
    const float value = list.front();
    list.erase(list.begin());
    return value;
  };
  const auto named = [&](std::string name) -> Unary {
    using enum UnaryKind;
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    if (name == "sigmoid") return {sigmoid};
    if (name == "tanh") return {tanh};
    if (name == "softplus") return {softplus};
    if (name == "relu") return {clip, 0, HUGE_VALF};
    if (name == "leakyrelu") return {leaky_relu, next(alphas, 0.01F)};
    if (name == "elu") return {elu, next(alphas, 1)};
    if (name == "affine") return {affine, next(alphas, 1), next(betas, 0)};
    if (name == "hardsigmoid") return {hard_sigmoid, next(alphas, 0.2F), next(betas, 0.5F)};
    fail(ErrorKind::unsupported,
         "the activation '{}' is not supported; export with Sigmoid, Tanh or Relu", name);
  };
  std::vector<Unary> functions(names.size());
  std::ranges::transform(names, functions.begin(), named);
  return functions;
}

enum class Cell : std::uint8_t { plain, gru, lstm };

struct Recurrent final : Composite {
  enum Input : std::uint8_t {
    data,
    weights,
    recurrence,
    biases,
    lengths,
    first_hidden,
    first_cell,
    peepholes
  };

  /// One direction's parameters, and its state, [batch, width], between steps.
  struct Pass {
    const Unary* functions;
    Value* recurrence;  ///< [gates * width, width]
    Value* recurrence_bias;
    Value* peepholes;
    Value* hidden;
    Value* cell;
  };

  Cell kind;
  std::string_view direction;
  Index directions;
  bool batch_first;
  float limit;
  bool linear_before_reset = false;
  bool couples_forget = false;
  std::vector<Unary> functions;

  Recurrent(Attributes& a, Cell cell)
      : kind(cell),
        direction(a.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions(direction == "bidirectional" ? 2 : 1),
        batch_first(a.flag("layout")),
        limit(a.real("clip", 0)) {
    if (kind == Cell::gru) linear_before_reset = a.flag("linear_before_reset");
    if (kind == Cell::lstm) couples_forget = a.flag("input_forget");
    std::vector<std::string> defaults{"Sigmoid", "Tanh", "Tanh"};
    defaults.resize(functions_each());
    if (kind == Cell::plain) defaults = {"Tanh"};
    functions = read_activations(a, defaults, directions);
    a.ignore({"hidden_size", "output_sequence"});  // The weights and the outputs say the same.
    takes_argument(lengths);
  }

  Index functions_each() const { return static_cast<Index>(kind) + 1; }
  Index gates() const { return kind == Cell::plain ? 1 : (kind == Cell::gru ? 3 : 4); }

  /// Advances the state, given the input already multiplied by its weights.
  void step(Builder& b, Pass& pass, Value* projected) const {
    const Index width = pass.hidden->shape()[1];
    const auto gate = [&](Value* all, Index i) { return b.slice(all, -1, i * width, width); };
    const auto activate = [&](int function, Value* x) {
      return b.unary(limit > 0 ? b.unary(x, {UnaryKind::clip, -limit, limit}) : x,
                     pass.functions[function]);
    };
    // Gemm takes the weights as they lie, so that all steps share them.
    const auto recall = [&](Value* x) {
      return call(b, "Gemm", {x, pass.recurrence, pass.recurrence_bias}, {{"transB", 1}});
    };
    Value* recalled = recall(pass.hidden);
    Value* sums = b.plus(projected, recalled);
    if (kind == Cell::plain) {
      pass.hidden = activate(0, sums);
    } else if (kind == Cell::gru) {
      Value* update = activate(0, gate(sums, 0));
      Value* reset = activate(0, gate(sums, 1));
      Value* memory = linear_before_reset ? b.times(reset, gate(recalled, 2))
                                          : gate(recall(b.times(reset, pass.hidden)), 2);
      Value* fresh = activate(1, b.plus(gate(projected, 2), memory));
      pass.hidden = b.plus(fresh, b.times(update, b.minus(pass.hidden, fresh)));
    } else {
      // The gates come as input, output, forget and candidate.
      const auto opened = [&](Index i) {
        Value* peek =
            pass.peepholes != nullptr ? b.times(pass.cell, gate(pass.peepholes, i)) : nullptr;
        return activate(0, b.plus(gate(sums, i), peek));
      };
      Value* admit = opened(0);
      Value* keep = couples_forget ? b.affine(admit, -1, 1) : opened(2);
      pass.cell = b.plus(b.times(keep, pass.cell), b.times(admit, activate(1, gate(sums, 3))));
      pass.hidden = b.times(opened(1), b.unary(pass.cell, pass.functions[2]));
    }
  }

  /// Gives one direction's outputs [T, 1, B, W] and its last hidden and cell states [1, B, W].
  Values run(Builder& b, const Inputs& in, Value* x, Index side) const {
    const Index steps = x->shape()[0];
    const Index batch = x->shape()[1];
    const Index width = in.ranked(recurrence, 3, 3)->shape()[2];
    const Index all = gates() * width;
    const auto own = [&](Input input, Index axis, const Shape& shape) {
      return in.has(input) ? b.reshape(b.slice(in[input], axis, side, 1), shape) : nullptr;
    };
    Value* zero = b.filled(0, x->dtype(), {batch, width});
    const auto initial = [&](Input input) {
      return in.has(input) ? own(input, batch_first ? 1 : 0, zero->shape()) : zero;
    };
    Value* bias = in.has(biases) ? own(biases, 0, {2 * all}) : b.filled(0, x->dtype(), {2 * all});
    Pass pass{&functions[side * functions_each()],
              own(recurrence, 0, {all, width}),
              b.slice(bias, 0, all, all),
              own(peepholes, 0, {3 * width}),
              initial(first_hidden),
              initial(first_cell)};
    Value* forward = b.reshape(b.slice(in[weights], 0, side, 1), {all, x->shape()[2]});
    Value* projected = b.plus(b.matmul(x, b.move_axis(forward, 0, 1)), b.slice(bias, 0, 0, all));

    Values outputs(steps + 1, b.filled(0, x->dtype(), {0, 1, batch, width}));
    for (Index i = 0; i < steps; ++i) {
      const Index t = side == 1 || direction == "reverse" ? steps - 1 - i : i;
      const Pass before = pass;
      step(b, pass, b.merge_axes(b.slice(projected, 0, t, 1), 0, 2));
      Value* output = pass.hidden;
      if (in.has(lengths)) {
        Value* now = b.filled(static_cast<double>(t), in[lengths]->dtype());
        Value* is_live = call(b, "Less", {now, b.reshape(in[lengths], {batch, 1})});
        output = call(b, "Where", {is_live, output, zero});
        pass.hidden = call(b, "Where", {is_live, pass.hidden, before.hidden});
        pass.cell = call(b, "Where", {is_live, pass.cell, before.cell});
      }
      outputs[t] = b.reshape(output, {1, 1, batch, width});
    }
    return {b.concat(outputs, 0), b.reshape(pass.hidden, {1, batch, width}),
            b.reshape(pass.cell, {1, batch, width})};
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in.ranked(data, 3, 3);
    if (batch_first) x = b.move_axis(x, 0, 1);
    for (Index side = 0; side < directions; ++side) UnrollingBudget::spend(x->shape()[0]);
    Values outputs = run(b, in, x, 0);
    if (directions == 2) {
      const Values backward = run(b, in, x, 1);
      for (std::size_t i = 0; i < 3; ++i) outputs[i] = b.concat({outputs[i], backward[i]}, -3);
    }
    for (Value*& output : outputs) output = batch_first ? b.move_axis(output, -2, 0) : output;
    return outputs;
  }
};

}  // namespace

Definitions recurrent_operators() {
  constexpr std::string_view stepwise = "a step at a time, with constant sequence lengths";
  return {
      {"GRU", bind<Recurrent, Cell::gru>, stepwise},
      {"LSTM", bind<Recurrent, Cell::lstm>, stepwise},
      {"RNN", bind<Recurrent, Cell::plain>, stepwise},
  };
}

}  // namespace tercel::onnx
