// The values of one stage, by their keys: tensors, and sequences of them.
#pragma once

#include "lowering/stage_inputs.hpp"
#include "ops/table.hpp"

namespace tenon::lowering {

/// A value joins the stage's graph when it is first read: from an initializer, or from what an
/// earlier stage left.
class ValueTable {
 public:
  ValueTable(Continuation& state, ir::Builder& builder, StageInputs& inputs)
      : state_(state), builder_(builder), inputs_(inputs) {}

  /// Empty for an input that a function's caller left out. Throws for a sequence.
  ir::Value tensor(Key key);
  /// Throws if the value is a sequence and the operator takes none.
  ops::NodeInput input_for(const ops::Operator& row, Key key);
  ir::Values outputs_of(const Scope& scope);

  void set(Key key, const ir::Value& value) { tensors_[key] = value; }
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

/// Throws the error for a sequence that is read where only a tensor is allowed.
[[noreturn]] void fail_sequence();

/// Empty unless `stored`, which may be null, is of the kind `codes` and the operator takes that.
ir::Value codes_for(const ops::Operator& row, const onnx::Initializer* stored,
                    ir::Builder& builder);

}  // namespace tenon::lowering
