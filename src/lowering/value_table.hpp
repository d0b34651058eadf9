// The values of one stage, by their keys: tensors, and sequences of them.
#pragma once

#include "lowering/stage_inputs.hpp"
#include "ops/table.hpp"

namespace tenon::lowering {

/// Thrown where a list of items is read as one value. The host must first put it in the Heap.
struct NeedsHandle {
  Key sequence;
};

/// A value joins the stage's graph when it is first read: from an initializer, or from what an
/// earlier stage left.
class ValueTable {
 public:
  ValueTable(Continuation& state, ir::Builder& builder, StageInputs& inputs)
      : state_(state), builder_(builder), inputs_(inputs) {}

  /// Empty for an input that a function's caller left out. Throws NeedsHandle for a list.
  ir::Value tensor(Key key);
  ops::NodeInput input_for(const ops::Operator& row, Key key);
  ir::Values outputs_of(const Scope& scope);

  void set(Key key, const ir::Value& value) { tensors_[key] = value; }
  /// Gives `target` the tensor or the list of `source`. Returns false if that has neither.
  bool pass(Key source, Key target);
  /// These three give a node's outputs their values.
  void bind(const std::vector<Key>& outputs, const ir::Values& values);
  void bind(const std::vector<Key>& outputs, const ops::Sequence& sequence);
  void bind(const std::vector<Key>& outputs, Key source, const ops::SequenceEdit& edit);

  /// Null unless this stage has made or read the tensor.
  const ir::Value* find(Key key) const;
  /// The tensors that a later stage may read, with the items of such sequences.
  std::set<Key> keys_still_needed() const;

 private:
  std::vector<Key>& new_sequence(const std::vector<Key>& outputs);
  Key new_item(const ir::Value& value);

  Continuation& state_;
  ir::Builder& builder_;
  StageInputs& inputs_;
  std::unordered_map<Key, ir::Value> tensors_;
};

/// Empty unless `stored`, which may be null, is of the kind `codes` and the operator takes that.
ir::Value codes_for(const ops::Operator& row, const onnx::Initializer* stored,
                    ir::Builder& builder);

}  // namespace tenon::lowering
