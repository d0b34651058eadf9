// The names that an ONNX graph can see, and the order in which its nodes can run.
#pragma once

#include <string_view>
#include <unordered_map>

#include "onnx/model.hpp"

namespace tenon::ops {

/// Numbers a value across all the graphs, branches and function bodies being lowered.
using Key = int;

/// The names that a node reads: its inputs, and what its subgraphs take from outside.
std::vector<std::string_view> names_read_by(const onnx::Node& node);
std::vector<std::string_view> names_captured_by(const onnx::Graph& graph);

/// One use of a graph. It refers into the model, and does not change once it is made.
class Scope {
 public:
  /// Gives each name that `graph` defines a key, from `next_key` on. A function's body has no
  /// `parent`, and has its caller's `attributes`. Throws for a repeated name or a cycle.
  Scope(const onnx::Graph& graph, std::shared_ptr<const Scope> parent, onnx::Opsets opsets,
        onnx::Attributes attributes, Key& next_key);

  const onnx::Graph& graph() const { return graph_; }
  const onnx::Opsets& opsets() const { return opsets_; }
  /// The nodes that the outputs need, each after those it reads from.
  const std::vector<const onnx::Node*>& nodes() const { return nodes_; }

  /// Throws if nothing defines the name.
  Key key_of(std::string_view name) const;
  /// The initializer of this graph that has the key, or null.
  const onnx::Initializer* initializer_of(Key key) const;
  /// Whether an output, or one of `nodes()` from `position` on, reads the value.
  bool is_read_from(size_t position, Key key) const;
  /// What an attribute stands for, or null if it refers to one that the caller did not give.
  const onnx::Attribute* resolve(const onnx::Attribute& attribute) const;

 private:
  void order_nodes();
  void note_readers();
  std::optional<Key> find_key(std::string_view name) const;

  const onnx::Graph& graph_;
  std::shared_ptr<const Scope> parent_;
  onnx::Opsets opsets_;
  onnx::Attributes attributes_;
  std::unordered_map<std::string_view, Key> keys_;
  std::unordered_map<Key, const onnx::Initializer*> initializers_;
  std::vector<const onnx::Node*> nodes_;
  std::unordered_map<Key, size_t> last_readers_;
};

std::shared_ptr<const Scope> subgraph_scope(const onnx::Graph& graph,
                                            const std::shared_ptr<const Scope>& parent,
                                            Key& next_key);
/// The scope of the function's body, where `call` is a node of `caller`.
std::shared_ptr<const Scope> function_scope(const onnx::Model& model,
                                            const onnx::Function& function, const onnx::Node& call,
                                            const Scope& caller, Key& next_key);

/// A node's name, or its first output's if it has none.
const std::string& label_of(const onnx::Node& node);
/// node "/head/Gemm" (Gemm)
std::string describe(const onnx::Node& node);

}  // namespace tenon::ops
