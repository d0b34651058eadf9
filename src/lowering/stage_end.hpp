// Ends a stage, and hands the values that are still needed over to the next one.
#pragma once

#include "lowering/value_table.hpp"

namespace tenon::lowering {

/// Each public function finishes the stage, so call exactly one of them.
class StageEnd {
 public:
  StageEnd(Continuation& state, ir::Builder& builder, const StageInputs& inputs, ValueTable& values)
      : state_(state), builder_(builder), inputs_(inputs), values_(values) {}

  /// The last stage, which gives `outputs`.
  Stage at_outputs(const ir::Values& outputs);
  /// `reason` tells the user why the stage ends here.
  Stage before_next_node(std::string reason);
  /// The node has been lowered to `call`, whose results become the values of `outputs`.
  Stage at_host_call(const ops::HostCall& call, const onnx::Node& node,
                     const std::vector<Key>& outputs);
  /// The host puts a list of items in the Heap, and the next stage has its handle in its place.
  Stage at_new_handle(Key sequence);

 private:
  /// Makes a value available to later stages.
  Slot export_value(const ir::Value& value);
  /// A subgraph as a program of its own, with its own symbols and slots.
  Continuation begin_body(const onnx::Graph& graph, std::vector<Slot>& captured);

  Continuation& state_;
  ir::Builder& builder_;
  const StageInputs& inputs_;
  ValueTable& values_;
  ir::Values exported_;
  std::vector<Slot> exported_slots_;
  std::unordered_map<ir::NodeId, Slot> slots_by_node_;
};

}  // namespace tenon::lowering
