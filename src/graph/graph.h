#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/operator.h"
#include "graph/view.h"

namespace tercel {

class Graph;
struct Node;

/// A tensor in a graph: an input, a constant, or the output of one node.
struct Value {
  std::string name;
  std::optional<TensorType> type;  ///< Known once shapes are fixed, unless it depends on data.
  Tensor constant;                 ///< Absent unless the value is known when compiling.
  std::optional<View> view;        ///< Set by the compiler for values that kernels touch.

  // Graph keeps these true.
  Node* producer = nullptr;
  std::vector<Node*> readers;                 ///< Once for each input that reads it.
  std::vector<std::size_t> output_positions;  ///< Which of the graph's outputs it is.

  const Shape& shape() const { return type.value().shape; }
  DType dtype() const { return type.value().dtype; }
  Index rank() const { return type.value().rank(); }
  Index size() const { return type.value().size(); }

  bool is_output() const { return !output_positions.empty(); }
  std::size_t uses() const { return readers.size() + output_positions.size(); }
  bool is_used() const { return uses() > 0; }

  /// The node that is this value's only use, or null. A graph output counts as a use.
  Node* only_reader() const {
    return readers.size() == 1 && !is_output() ? readers.front() : nullptr;
  }
};

using Attribute = std::variant<Index, float, std::string, Tensor, std::shared_ptr<const Graph>,
                               std::vector<Index>, std::vector<float>, std::vector<std::string>>;

/// A node as a model file states it. Enough to bind its operator, and to write it out again.
struct NodeSource {
  std::string op_type;
  std::string domain;  ///< Empty for ONNX's own.
  Index opset = 0;     ///< The version of `domain` that the model declares.
  std::map<std::string, Attribute, std::less<>> attributes;

  /// How many of the node's last inputs are outer values that its subgraphs read. Listing them as
  /// inputs lets sorting, folding and liveness ignore subgraphs.
  std::size_t captures = 0;
};

struct Node {
  std::string name;
  NodeSource source;
  std::shared_ptr<const Operator> op;  ///< Null until operators are bound.

  // Change these through Graph. Null stands for an optional input or output that was left out.
  std::vector<Value*> inputs;
  std::vector<Value*> outputs;

  Value* input(std::size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  Value* output() const { return outputs.front(); }

  template <class Op>
  const Op* as() const {
    return dynamic_cast<const Op*>(op.get());
  }

  /// Whether the file names its operator as one of `op_types`, which have spaces between them.
  bool is_one_of(std::string_view op_types) const;

  /// Whether every input and output has a known type.
  bool has_fixed_types() const;

  /// The inputs' types and constants. Every input must have a type.
  Operands operands() const;

  /// "node 'up1' (Resize)", for messages.
  std::string describe() const;
};

/// The operator that produces `value`, if it is an Op.
template <class Op>
const Op* producer_as(const Value* value) {
  return value != nullptr && value->producer != nullptr ? value->producer->as<Op>() : nullptr;
}

/// Nodes in running order, and the values between them. Pointers to both stay valid until a node
/// is removed or the graph destroyed, also when the graph is moved.
class Graph {
 public:
  /// An output keeps its name whatever value comes to stand behind it.
  struct Output {
    std::string name;
    Value* value = nullptr;
  };

  Graph() = default;
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  /// A copy that shares constants and operators.
  Graph clone() const;

  std::list<Node>& nodes() { return nodes_; }
  const std::list<Node>& nodes() const { return nodes_; }
  const std::vector<Value*>& inputs() const { return inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }

  Value* add_value(std::string name, std::optional<TensorType> type = std::nullopt);
  Value* add_constant(std::string name, Tensor constant);
  Value* add_input(std::string name, std::optional<TensorType> type = std::nullopt);
  void add_output(std::string name, Value* value);

  /// Inserts `node` ahead of `before`, or last, and links it to its inputs and outputs.
  Node& add_node(Node node, const Node* before = nullptr);

  /// Inserts a node of `op` with one new output, whose type it infers. `name` serves for both.
  Value* add(std::string name, std::string op_type, std::shared_ptr<const Operator> op,
             std::vector<Value*> inputs, const Node* before = nullptr);

  void set_input(Node& node, std::size_t index, Value* value);
  void set_inputs(Node& node, std::vector<Value*> values);
  void set_output(std::size_t index, Value* value);
  void clear_outputs();

  /// Makes every reader of `from`, graph outputs included, read `to`.
  void replace_uses(Value* from, Value* to);

  /// Takes time in proportion to the distance between the two.
  bool is_before(const Node& first, const Node& second) const;

  void move_node(const Node& node, const Node* before);

  /// Unlinks and destroys `node`. Its outputs are left with no producer.
  void remove_node(Node& node);

  /// Removes nodes that no output needs, and lets go of constants that nothing reads.
  void remove_dead_nodes();

  /// Fails unless so many more nodes are within the limit, ahead of the work of making them.
  void expect_room_for(std::size_t nodes) const;

 private:
  std::list<Node>::iterator position(const Node* node);

  std::list<Node> nodes_;
  std::map<const Node*, std::list<Node>::iterator> positions_;
  std::deque<Value> values_;
  std::vector<Value*> inputs_;
  std::vector<Output> outputs_;
};

}  // namespace tercel
