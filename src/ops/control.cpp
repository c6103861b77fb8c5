#include "ops/control.h"

#include <algorithm>

#include "base/copy_bytes.h"
#include "ops/interpreter.h"
#include "ops/reference.h"
#include "ops/trips.h"

namespace tercel {
namespace {

Tensor own_copy(const Tensor& borrowed) {
  Tensor copy(borrowed.type());
  copy_bytes(borrowed.bytes(), copy.mutable_bytes().data());
  return copy;
}

/// Items of one type, joined along axis 0 as they come.
class Pile {
 public:
  Pile(TensorType item, Index expected, Tensor& room) : item_(std::move(item)), room_(room) {
    if (!room_ || room_.size() < type_of(expected).size()) room_ = Tensor(type_of(expected));
  }

  void add(const Tensor& item) {
    const Index used = items_ * item_.byte_size();
    if (used + item_.byte_size() > std::ssize(room_.bytes())) {
      Tensor larger(type_of(2 * items_ + 1));
      copy_bytes(room_.bytes(), larger.mutable_bytes().data());
      room_ = std::move(larger);
    }
    copy_bytes(item.bytes(), room_.mutable_bytes().data() + used);
    ++items_;
  }

  Tensor all() const {
    return {type_of(items_), room_.bytes().data(), std::make_shared<Tensor>(room_)};
  }

 private:
  TensorType type_of(Index items) const {
    TensorType type = item_;
    type.shape[0] *= items;
    return type;
  }

  TensorType item_;
  Tensor& room_;
  Index items_ = 0;
};

}  // namespace

bool Control::never_breaks() const {
  const Tensor& going = bodies[0]->outputs()[0].value->constant;
  return going && integer_scalar(going) != 0;
}

Control::Tensors Control::drive(const Tensors& inputs, const RunBody& run, Tensors& rooms) const {
  if (!is_loop()) {
    Tensors results = run(integer_scalar(inputs[0]) != 0 ? 0 : 1, {});
    std::ranges::transform(results, results.begin(), own_copy);
    return results;
  }
  const Index most = integer_scalar(inputs[1]) != 0 ? integer_scalar(inputs[0]) : 0;
  const Index certain = never_breaks() ? std::max<Index>(most, 0) : 0;
  Trips trips;
  trips.expect_room_for(certain);
  std::vector<Pile> piles;
  const auto appended = std::span(bodies[0]->outputs()).subspan(1 + carried);
  rooms.resize(appended.size());
  piles.reserve(appended.size());
  for (const Graph::Output& output : appended)
    piles.emplace_back(output.value->type.value(), certain, rooms[piles.size()]);

  Tensors state(inputs.begin() + 1, inputs.end());
  for (Index trip = 0; trip < most; ++trip) {
    trips.take_one();
    state[0] = Tensor::from<Index>({}, {trip});
    const Tensors results = run(0, state);
    for (std::size_t i = 0; i < piles.size(); ++i) piles[i].add(results[1 + carried + i]);
    // A result may lie in the memory of the state that it came from.
    Tensors next(state.size());
    for (std::size_t i = 0; i < next.size(); ++i) next[i] = own_copy(results[i]);
    state = std::move(next);
    if (integer_scalar(state[0]) == 0) break;
  }
  state.erase(state.begin());
  for (const Pile& pile : piles) state.push_back(pile.all());
  return state;
}

void Control::evaluate(const Operands& inputs, Tensors& outputs) const {
  Tensors own;
  for (std::size_t i = 0; i < first_captured(); ++i) own.push_back(inputs.value(i));
  const auto run = [&](std::size_t body, Tensors arguments) {
    for (std::size_t i = first_captured(); i < inputs.size(); ++i)
      arguments.push_back(inputs.value(i));
    return interpret(*bodies[body], arguments);
  };
  Tensors rooms;
  outputs = drive(own, run, rooms);
}

}  // namespace tercel
