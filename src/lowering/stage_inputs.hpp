// The inputs of a stage that is being lowered: their symbols, and the facts taken from them.
#pragma once

#include "ir/builder.hpp"
#include "lowering/stage.hpp"

namespace tenon::lowering {

/// Thrown to end the stage before the current node, which needs the value of a computed tensor.
struct NeedsData {};

class StageInputs {
 public:
  /// Sizes of fresh inputs that are known to be fixed, by slot and axis.
  using FixedSizes = std::map<std::pair<Slot, int64_t>, int64_t>;

  StageInputs(ir::Builder& builder, const Call* call, FixedSizes fixed_sizes);

  ir::Value add(const Continuation::Fresh& input);
  ir::Value add(const Continuation::Computed& input);
  const std::vector<Slot>& slots() const { return slots_; }
  /// For dry lowering, which has no data: `sizes` then gives new symbols for a value that depends
  /// on data.
  void invent_sizes() { invents_sizes_ = true; }

  /// A value's elements, which become part of the signature if it is an input.
  Tensor contents(const ir::Value& value);
  /// An integer value's elements. An input's elements become symbols, so that one plan serves
  /// whatever values they have.
  std::vector<ir::Size> sizes(const ir::Value& value);

  /// The signature so far, with the guards that were added since this object was constructed.
  Signature signature() const;
  /// The symbols that the guards have tied to one number.
  FixedSizes implied_fixed_sizes(size_t first_guard = 0) const;

 private:
  ir::Size dimension(const Continuation::Fresh& input, int axis, const onnx::Dimension& declared);
  ir::Size add_symbol(const std::string& name, std::optional<int64_t> value,
                      Signature::Source source);
  std::vector<ir::Size> invented_sizes(const ir::Value& value);
  /// The tensor that the call has for a value that depends on data.
  std::pair<Slot, TensorView> look_up(const ir::Value& value) const;

  struct Shared {
    std::string name;
    bool is_first_axis;
    std::optional<int64_t> value;
    ir::Size symbol;
  };

  ir::Builder& builder_;
  const Call* call_;
  FixedSizes fixed_sizes_;
  size_t first_guard_;
  std::vector<Slot> slots_;
  std::map<Slot, ir::Value> values_;
  std::vector<Shared> dimensions_;
  std::map<Slot, std::vector<ir::Size>> element_sizes_;
  Signature signature_;
  bool invents_sizes_ = false;
};

/// The one element of a branch's condition.
ir::Size condition_of(const ops::Branch& branch, StageInputs& inputs);

}  // namespace tenon::lowering
