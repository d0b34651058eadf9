// Lowers an ONNX model to the IR, a stage at a time. Most models are one stage. A stage ends early
// where lowering needs a value that only running gives, or at an operator that runs on the host.
#pragma once

#include <functional>
#include <set>

#include "lowering/signature.hpp"
#include "onnx/scope.hpp"
#include "ops/node.hpp"

namespace tenon::lowering {

using onnx::Key;
using onnx::Scope;

/// The key of an output that a node leaves unnamed.
inline constexpr Key unwanted = -1;

/// What remains to be lowered. Copies are independent.
struct Continuation {
  /// A graph that is partly lowered. Its outputs will become the values of `results`.
  struct Frame {
    std::shared_ptr<const Scope> scope;
    size_t next_node = 0;
    std::vector<Key> results;
  };
  /// A value that depends on no input. A later stage copies its nodes from the graph that made it.
  struct Fixed {
    std::shared_ptr<const ir::Graph> graph;
    ir::NodeId id;
  };
  /// A result of an earlier stage.
  struct Computed {
    Slot slot;
    ir::TensorType type;
  };
  /// An input, or the result of a host operator: only a call settles what is not declared.
  struct Fresh {
    Slot slot;
    onnx::ValueInfo declared;
  };
  using Binding = std::variant<Fixed, Computed, Fresh>;

  std::shared_ptr<const onnx::Model> model;
  std::vector<Frame> frames;
  std::map<Key, Binding> bindings;
  std::map<Key, std::vector<Key>> sequences;  ///< Each item has a key of its own.
  ir::Facts facts;
  Key key_count = 0;
  Slot slot_count = 0;
  int64_t function_nodes = 0;  ///< How many nodes function calls have expanded to so far.
  int64_t outer_depth = 0;     ///< In a host operator's subgraph, the number of frames around it.

  bool is_differentiated = false;
  /// What the host has found for the next node, which is lowered again to finish its work.
  std::vector<Key> findings;

  /// Starts on `scope`, whose inputs the caller binds.
  void push_frame(std::shared_ptr<const Scope> scope, std::vector<Key> results);
  /// Gives a value the next slot.
  void bind_fresh(Key key, onnx::ValueInfo declared);
  /// Throws if there are too many values to number any more.
  void check_key_count() const;
  /// Whether a node that is not lowered yet, or an output, reads the value.
  bool is_still_needed(Key key) const;
};

struct HostStep {
  static constexpr Slot omitted = -1;

  std::string name;
  ops::HostFunction function;
  std::vector<Slot> operands;
  std::vector<Slot> results;
  /// A subgraph, whose inputs are those that the function passes and then the `captured` slots.
  std::optional<Continuation> body;
  std::vector<Slot> captured;
};

/// What lowering has found out about the Ifs that it met.
struct Branches {
  std::set<const onnx::Graph*> taken;
  std::set<const onnx::Graph*> ruled_out;  ///< By a constant condition, and never taken.
  bool depend_on_call = false;
};

struct Stage {
  Signature signature;
  ir::Facts facts;
  ir::Graph graph;
  std::vector<Slot> input_slots;
  /// This and the next three are empty in the last stage, whose graph gives the model's outputs.
  std::vector<Slot> output_slots;
  std::optional<HostStep> host;  ///< Runs after the graph.
  std::optional<Continuation> rest;
  std::string ending;        ///< Why it ends where it does.
  const char* way_out = "";  ///< How to change the model so that it does not.
  Branches branches;
};

/// The tensors and symbols that a run has produced so far.
struct Call {
  Slots slots;
  ir::Symbols symbols;
};

/// The continuation of a model of which nothing is lowered yet. `dims` fixes dimensions by name.
Continuation begin_lowering(std::shared_ptr<const onnx::Model> model,
                            const std::map<std::string, int64_t>& dims = {});

/// With no call, this throws ir::MissingFact if the stage needs a call, or if it fails only under
/// sizes that it had to guess.
Stage lower_stage(const Continuation& from, const Call* call);

/// Throws unless a result has the type that the model declares for it, if it declares one.
void check_output_type(const onnx::ValueInfo& declared, ElementType type);

}  // namespace tenon::lowering
