// Builds a graph, a node at a time, simplifying as it goes.
#pragma once

#include "ir/digest_index.hpp"
#include "ir/facts.hpp"
#include "ir/graph.hpp"

namespace tenon::ir {

class Builder;

/// A node's result in a graph that is being built. ir/operations.hpp has what can be done with it.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, NodeId id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  Builder& builder() const { return *builder_; }
  Facts& facts() const;
  NodeId id() const { return id_; }

  /// The reference lasts until the next node is added.
  const Node& node() const;
  Value operand(size_t position) const { return {*builder_, node().operands[position]}; }
  ElementType type() const { return node().type.element; }
  Shape shape() const { return node().type.shape; }
  int rank() const { return static_cast<int>(node().type.shape.size()); }
  /// A negative axis counts from the end.
  Size size(int axis) const;
  bool is_constant() const { return node().is_constant(); }

  /// Whether they are the same node. `equal` compares elements.
  bool is(const Value& other) const { return id_ == other.id_; }

 private:
  Builder* builder_ = nullptr;
  NodeId id_ = 0;
};

using Values = std::vector<Value>;

class Builder {
 public:
  explicit Builder(Facts& facts) : facts_(facts) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Facts& facts() const { return facts_; }
  const Graph& graph() const { return graph_; }
  /// A cache of the small results of `evaluate_now`, so that a chain of calls takes linear time.
  KnownValues& evaluated() { return evaluated_; }

  /// Makes room for about this many nodes.
  void reserve(size_t nodes) { graph_.nodes.reserve(nodes); }

  /// Names the nodes that are added from now on.
  void set_name(std::string_view name) { name_ = name; }
  const std::string& name() const { return name_; }
  /// Notes a `Node::model_type`, also for the nodes of which the value is only another arrangement.
  void set_model_type(const Value& value, ElementType type);

  /// Adds a node, unless an equal one exists. Chains of views and of reshapes collapse, and
  /// arithmetic on sizes folds. It trusts its arguments; ir/operations.hpp checks them.
  Value add(Primitive primitive, const Values& operands, TensorType type);

  /// `add` for a node of `source`. If the operands have the same digests here as in `source`, the
  /// node is reused without being simplified or hashed again.
  Value add_again(const Graph& source, const Node& node, const Values& operands);

  Value input(TensorType type);
  /// Stands for an input of a loop's body while that is built. It is an Input with a negative
  /// position, and must not reach the finished graph.
  Value placeholder(TensorType type);
  Value stored(std::shared_ptr<const StoredTensor> tensor);
  Value constant(Tensor tensor);
  /// A number that is part of the program, as a rank-0 tensor. Never use it for a learned value.
  Value literal(Scalar value, ElementType type);
  /// A 16-bit float literal keeps float32's precision, because arithmetic on it is in float32.
  Value literal(double value, ElementType type) {
    return literal(to_scalar(value, widened(type)), type);
  }
  /// A vector of sizes, or one size as a rank-0 tensor.
  Value sizes(std::vector<Size> values, ElementType type = ElementType::int64);
  Value size(const Size& value, ElementType type = ElementType::int64);
  /// 0, 1, ... `length` - 1.
  Value iota(const Size& length, ElementType type = ElementType::int64);

  /// Copies a node that depends on no input, with all its ancestors, from another graph.
  Value copy(const Graph& source, NodeId id);

  /// Adds all the nodes of another graph, with `inputs` in place of its own, and gives its outputs.
  Values add_inline(const Graph& source, const Values& inputs);

  /// The graph that computes `outputs`, without dead nodes.
  Graph finish(const Values& outputs) const&;
  Graph finish(const Values& outputs) &&;

 private:
  Value insert(Node node, const Values& operands);
  Value append(Primitive primitive, const Values& operands, TensorType type);
  Value add_view(View view, Value operand, TensorType type);
  Value add_reshape(Value operand, TensorType type);

  Facts& facts_;
  Graph graph_;
  std::string name_;
  std::string key_;  // Of the node that is being added. It keeps its memory.
  DigestIndex by_digest_;
  KnownValues evaluated_;
  int placeholders_ = 0;
};

inline Facts& Value::facts() const { return builder_->facts(); }
inline const Node& Value::node() const { return builder_->graph()[id_]; }

/// The view that changes nothing.
View identity_view(int rank);

}  // namespace tenon::ir
