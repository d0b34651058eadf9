// The IR: a list of nodes, each after its operands.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/hash.hpp"
#include "ir/primitives.hpp"

namespace tenon::ir {

/// A node's position in its graph, which also names its result.
using NodeId = int;

struct TensorType {
  ElementType element = ElementType::undefined;
  Shape shape;

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

inline bool is_half(ElementType type) {
  return type == ElementType::float16 || type == ElementType::bfloat16;
}
/// The type in which such elements are computed.
inline ElementType widened(ElementType type) { return is_half(type) ? ElementType::float32 : type; }

/// The earliest time at which a node's value can be known.
enum class Origin {
  constant,  ///< When the model is prepared. The node and its ancestors are a recipe.
  sizes,     ///< When the symbols are bound.
  data,      ///< Only by running.
};

struct Node {
  Primitive primitive;
  std::vector<NodeId> operands;
  TensorType type;
  Origin origin = Origin::data;
  /// Identifies the computation, through all its operands. It is the same on every load, and does
  /// not read stored tensors.
  Digest digest;
  /// The ONNX node, input or initializer that it came from.
  std::string name;
  /// If the model has this value too, as the output of one of its nodes: its type there. A value
  /// inside an operator has none, and may be beyond the range of the operator's type.
  ElementType model_type = ElementType::undefined;

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&primitive);
  }
  template <class Kind>
  bool is() const {
    return std::holds_alternative<Kind>(primitive);
  }
  bool is_constant() const { return origin == Origin::constant; }
  /// The epilogue of a MatMul or a Conv. Null if it is empty, and for any other node.
  const Expression* epilogue() const;
  /// A Map's expression, or an epilogue, which may be empty. Null for any other node.
  const Expression* expression() const;
  /// The graph inside a Loop or a Region. Null for any other node.
  const Graph* body() const;
};

/// The sizes among a primitive's settings, which may have symbols.
Shape sizes_in(const Primitive& primitive);

struct Graph {
  std::vector<Node> nodes;
  std::vector<NodeId> inputs;
  std::vector<NodeId> outputs;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
};

/// How many operands and graph outputs refer to each node.
std::vector<int> count_uses(const Graph& graph);

/// The Result nodes of a Loop, by their positions. A result that nothing reads has none.
std::map<int, NodeId> results_of(const Graph& graph, NodeId loop);

/// How many of a sort's first positions are ever read: k, where it serves only a TopK.
int64_t positions_read(const Graph& graph, NodeId id);

using KnownValues = std::unordered_map<NodeId, Tensor>;

/// `roots` and every node that they depend on, in ascending order. The search does not follow the
/// operands of a `known` node.
std::vector<NodeId> ancestors(const Graph& graph, std::span<const NodeId> roots,
                              const KnownValues& known = {});

/// Without the nodes that no output needs. Inputs stay.
Graph remove_dead_nodes(Graph graph);

/// The number, if the node is a literal, perhaps broadcast. It reads no constant.
std::optional<double> literal_of(const Graph& graph, NodeId id);

}  // namespace tenon::ir
