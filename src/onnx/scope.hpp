// The names that an ONNX graph can see, and the order in which its nodes can run.
#pragma once

#include <string_view>
#include <unordered_map>

#include "onnx/model.hpp"

namespace tenon::onnx {

/// Numbers a value across all the graphs, branches and function bodies being lowered.
using Key = int;

/// The names that a node reads: its inputs, and what its subgraphs take from outside.
std::vector<std::string_view> names_read_by(const Node& node);
std::vector<std::string_view> names_captured_by(const Graph& graph);

/// One instance of a graph: the main graph, a subgraph, or a function's body at one call. It points
/// into the model, and does not change after construction.
class Scope {
 public:
  /// Gives each name that `graph` defines a key, from `next_key` on. A function's body has no
  /// `parent`, and has its caller's `attributes`. Throws for a repeated name or a cycle.
  Scope(const Graph& graph, std::shared_ptr<const Scope> parent, Opsets opsets,
        Attributes attributes, Key& next_key);

  const Graph& graph() const { return graph_; }
  const Opsets& opsets() const { return opsets_; }
  /// The nodes that the outputs need, each after those it reads from.
  const std::vector<const Node*>& nodes() const { return nodes_; }

  /// Throws if nothing defines the name.
  Key key_of(std::string_view name) const;
  /// The initializer of this graph that has the key, or null.
  const Initializer* initializer_of(Key key) const;
  /// Whether an output, or one of `nodes()` from `position` on, reads the value.
  bool is_read_from(size_t position, Key key) const;
  /// What an attribute stands for, or null if it refers to one that the caller did not give.
  const Attribute* resolve(const Attribute& attribute) const;

 private:
  void order_nodes();
  void note_readers();
  std::optional<Key> find_key(std::string_view name) const;

  const Graph& graph_;
  std::shared_ptr<const Scope> parent_;
  Opsets opsets_;
  Attributes attributes_;
  std::unordered_map<std::string_view, Key> keys_;
  std::unordered_map<Key, const Initializer*> initializers_;
  std::vector<const Node*> nodes_;
  std::unordered_map<Key, size_t> last_readers_;
};

std::shared_ptr<const Scope> subgraph_scope(const Graph& graph,
                                            const std::shared_ptr<const Scope>& parent,
                                            Key& next_key);
/// The model's own function that a node calls, or null.
const Function* find_function(const Model& model, const Node& node);
/// The scope of the function's body, where `call` is a node of `caller`.
std::shared_ptr<const Scope> function_scope(const Model& model, const Function& function,
                                            const Node& call, const Scope& caller, Key& next_key);

/// A node's name, or its first output's if it has none.
const std::string& label_of(const Node& node);
/// node "/head/Gemm" (Gemm)
std::string describe(const Node& node);

}  // namespace tenon::onnx
