// If, Loop and Scan, as the reference runs them. The outer values that their subgraphs read are
// their last inputs. For their compiled form, see ops/control.h.

#include <algorithm>

#include "ops/interpreter.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"
#include "ops/trips.h"
#include "ops/views.h"

namespace tercel::onnx {
namespace {

using Tensors = std::vector<Tensor>;

/// The values of the inputs in [first, last), appended to `tensors`.
Tensors with_inputs(Tensors tensors, const Operands& inputs, std::size_t first, std::size_t last) {
  for (std::size_t i = first; i < last; ++i) tensors.push_back(inputs.value(i));
  return tensors;
}

/// Joins tensors of one type along a new axis.
Tensor stack(Tensors items, Index axis) {
  for (Tensor& item : items) {
    Shape shape = item.shape();
    shape.insert(shape.begin() + normalize_axis(axis, item.rank() + 1), 1);
    item = item.reshaped(shape);
  }
  return evaluate(Concat(axis), std::move(items)).front();
}

/// One position along an axis, without that axis.
Tensor item_at(const Tensor& tensor, Index axis, Index position) {
  axis = normalize_axis(axis, tensor.rank());
  Shape shape = tensor.shape();
  shape.erase(shape.begin() + axis);
  return tensor.gathered(Layout::row_major(tensor.shape()).sliced(axis, position, 1))
      .reshaped(shape);
}

struct ControlFlow : Operator {
  std::size_t captures;

  explicit ControlFlow(Attributes& a) : captures(a.source().captures) {}

  std::optional<TensorTypes> infer(const Operands& /*inputs*/) const final { return std::nullopt; }

  std::size_t own_inputs(const Operands& inputs) const { return inputs.size() - captures; }

  Tensors run(const Graph& body, Tensors arguments, const Operands& inputs) const {
    return interpret(body,
                     with_inputs(std::move(arguments), inputs, own_inputs(inputs), inputs.size()));
  }

  /// What the trips gave for one output of `body`, joined along `axis`. With no trips, its type is
  /// inferred from the `arguments` that the first would have had.
  Tensor collect(const Tensors& items, Index axis, const Graph& body, std::size_t output,
                 const Tensors& arguments, const Operands& inputs) const {
    if (!items.empty()) return stack(items, axis);
    // The body may well fail on arguments that it was never meant to see. Nothing is known then.
    TensorType type;
    Trips().take_one();
    try {
      type = run(body, arguments, inputs)[output].type();
    } catch (const Error&) {
      return Tensor({DType::f32, {0}});
    }
    type.shape.insert(type.shape.begin() + normalize_axis(axis, type.rank() + 1), 0);
    return Tensor(type);
  }
};

struct If final : ControlFlow {
  std::shared_ptr<const Graph> if_true;
  std::shared_ptr<const Graph> if_false;

  explicit If(Attributes& a)
      : ControlFlow(a), if_true(a.graph("then_branch")), if_false(a.graph("else_branch")) {}

  void evaluate(const Operands& inputs, Tensors& outputs) const override {
    outputs = run(integer_scalar(inputs.value(0)) != 0 ? *if_true : *if_false, {}, inputs);
  }
};

/// Whether the body of a Loop hands back the condition that it was given.
bool never_breaks(const Graph& body) {
  const Value* going = body.outputs().front().value;
  while (going != nullptr && going->producer != nullptr && going->producer->is_one_of("Identity")) {
    going = going->producer->input(0);
  }
  return body.inputs().size() > 1 && going == body.inputs()[1];
}

struct Loop final : ControlFlow {
  std::shared_ptr<const Graph> body;

  explicit Loop(Attributes& a) : ControlFlow(a), body(a.graph("body")) {}

  void evaluate(const Operands& inputs, Tensors& outputs) const override {
    const std::size_t own = own_inputs(inputs);
    const bool is_counted = own > 0 && inputs.has(0);
    const bool is_conditional = own > 1 && inputs.has(1);
    const Tensor yes = Tensor::from<Index>({}, {1}).cast(DType::boolean);
    // The body takes the trip's number, the condition and the carried values.
    Tensors state = with_inputs({Tensor({DType::i64, {}}), is_conditional ? inputs.value(1) : yes},
                                inputs, 2, own);
    const std::size_t returned = state.size() - 1;
    if (body->outputs().size() < returned) fail("its body has too few outputs");

    Trips trips;
    if ((is_counted && !is_conditional) || (never_breaks(*body) && integer_scalar(state[1]) != 0)) {
      trips.expect_room_for(is_counted ? integer_scalar(inputs.value(0)) : max_trips + 1);
    }
    std::vector<Tensors> scanned(body->outputs().size() - returned);
    for (Index trip = 0; !is_counted || trip < integer_scalar(inputs.value(0)); ++trip) {
      if ((is_conditional || !is_counted) && integer_scalar(state[1]) == 0) break;
      trips.take_one();
      state[0] = Tensor::from<Index>({}, {trip});
      const Tensors results = run(*body, state, inputs);
      std::copy_n(results.begin(), returned, state.begin() + 1);
      for (std::size_t i = 0; i < scanned.size(); ++i) scanned[i].push_back(results[returned + i]);
    }
    outputs.assign(state.begin() + 2, state.end());
    for (std::size_t i = 0; i < scanned.size(); ++i) {
      outputs.push_back(collect(scanned[i], 0, *body, returned + i, state, inputs));
    }
  }
};

struct Scan final : ControlFlow {
  std::shared_ptr<const Graph> body;
  bool is_batched;  ///< In opset 8 every tensor has a batch axis, and input 0 gives lengths.
  std::size_t sequences;
  Shape input_axes;
  Shape input_directions;
  Shape output_axes;
  Shape output_directions;

  explicit Scan(Attributes& a)
      : ControlFlow(a),
        body(a.graph("body")),
        is_batched(a.opset() < 9),
        sequences(a.count("num_scan_inputs")),
        input_axes(a.integers("scan_input_axes")),
        input_directions(a.integers(is_batched ? "directions" : "scan_input_directions")),
        output_axes(a.integers("scan_output_axes")),
        output_directions(a.integers("scan_output_directions")) {}

  static Index setting(const Shape& list, std::size_t i) { return i < list.size() ? list[i] : 0; }

  /// `given` holds the initial state, then the sequences.
  Tensors scan(const Tensors& given, const Operands& inputs, Trips& taken) const {
    const std::size_t carried = given.size() - sequences;
    const Index trips = Lines(given[carried].shape(), setting(input_axes, 0)).length;
    Tensors arguments = given;
    for (std::size_t i = 0; i < sequences; ++i) {
      TensorType item = given[carried + i].type();
      const auto axis = item.shape.begin() + normalize_axis(setting(input_axes, i), item.rank());
      if (*axis != trips) fail("its sequences differ in length");
      item.shape.erase(axis);
      arguments[carried + i] = Tensor(item);
    }
    taken.expect_room_for(trips);
    if (body->outputs().size() < carried) fail("its body has too few outputs");

    std::vector<Tensors> scanned(body->outputs().size() - carried);
    for (Index trip = 0; trip < trips; ++trip) {
      taken.take_one();
      for (std::size_t i = 0; i < sequences; ++i) {
        const Index at = setting(input_directions, i) != 0 ? trips - 1 - trip : trip;
        arguments[carried + i] = item_at(given[carried + i], setting(input_axes, i), at);
      }
      const Tensors results = run(*body, arguments, inputs);
      std::copy_n(results.begin(), carried, arguments.begin());
      for (std::size_t i = 0; i < scanned.size(); ++i) scanned[i].push_back(results[carried + i]);
    }
    Tensors outputs(arguments.begin(), arguments.begin() + static_cast<Index>(carried));
    for (std::size_t i = 0; i < scanned.size(); ++i) {
      if (setting(output_directions, i) != 0) std::ranges::reverse(scanned[i]);
      outputs.push_back(
          collect(scanned[i], setting(output_axes, i), *body, carried + i, arguments, inputs));
    }
    return outputs;
  }

  void evaluate(const Operands& inputs, Tensors& outputs) const override {
    const Tensors given = with_inputs({}, inputs, is_batched ? 1 : 0, own_inputs(inputs));
    if (given.size() < sequences) fail("it has fewer inputs than 'num_scan_inputs'");
    Trips trips;
    if (!is_batched) {
      outputs = scan(given, inputs, trips);
      return;
    }
    if (inputs.has(0))
      fail(ErrorKind::unsupported,
           "sequence lengths are not supported; export with opset 9 or later");
    const Index batch = Lines(given[0].shape(), 0).length;
    if (batch == 0)
      fail(ErrorKind::unsupported, "an empty batch is not supported; export with opset 9 or later");
    std::vector<Tensors> items(body->outputs().size());
    for (Index item = 0; item < batch; ++item) {
      trips.take_one();
      Tensors part;
      for (const Tensor& tensor : given) {
        if (Lines(tensor.shape(), 0).length != batch) fail("its inputs differ in batch size");
        part.push_back(item_at(tensor, 0, item));
      }
      const Tensors results = scan(part, inputs, trips);
      for (std::size_t i = 0; i < items.size(); ++i) items[i].push_back(results[i]);
    }
    for (const Tensors& parts : items) outputs.push_back(stack(parts, 0));
  }
};

}  // namespace

Definitions control_flow_operators() {
  return {
      {"If", bind<If>, always},
      {"Loop", bind<Loop>, "if what it carries keeps its shape, or is only appended to"},
      {"Scan", bind<Scan>, "from opset 9, if its inputs have fixed shapes"},
  };
}

}  // namespace tercel::onnx
