// Which calls a lowered stage serves, and how a call gives its symbols their values.
#pragma once

#include "base/function_ref.hpp"
#include "ir/facts.hpp"
#include "ir/graph.hpp"
#include "onnx/model.hpp"
#include "tensor/scalar.hpp"

namespace tenon::lowering {

/// A place in the table of tensors that the stages of a run share. The inputs come first.
using Slot = int;

/// A stored tensor that is to be differentiated is lowered as an input, with a negative slot.
inline Slot stored_slot(std::ptrdiff_t initializer) { return static_cast<Slot>(-1 - initializer); }
inline const onnx::Initializer& stored_in(const onnx::Model& model, Slot slot) {
  return model.graph.initializers[-1 - slot];
}

/// The tensors that a run has produced so far, after its inputs.
struct Slots {
  std::span<const TensorView> tensors;
  /// Replaces a tensor that is on a device with a copy on the host.
  FunctionRef<void(Slot)> fetch;

  const TensorView& operator[](Slot slot) const { return tensors[slot]; }
  /// The tensor on the host, for a caller that reads its elements and not just its shape.
  const TensorView& readable(Slot slot) const {
    if (tensors[slot].location != Location::host) fetch(slot);
    return tensors[slot];
  }
};

struct Signature {
  struct Tensor {
    Slot slot;
    ir::TensorType type;
  };
  /// A symbol is a size of a tensor or, with `is_element`, the integer at a row-major position.
  struct Source {
    Slot slot;
    int64_t position;
    bool is_element;
    int symbol;
  };
  struct Element {
    Slot slot;
    int64_t position;
    Scalar value;
  };

  std::vector<Tensor> tensors;  ///< The tensors that no earlier stage has checked.
  int symbol_count = 0;         ///< A symbol with no source here was bound by an earlier stage.
  std::vector<Source> sources;
  std::vector<Element> elements;  ///< The input values that lowering took as fixed.
  std::vector<ir::Condition> guards;

  /// Whether the stage serves this call. If so, `symbols` hold the call's values.
  bool match(const Slots& slots, std::vector<int64_t>& symbols) const;
};

/// Whether an element may become a symbol. Any other value, such as a Slice's INT64_MAX for "to the
/// end", is taken as fixed.
inline bool is_plain_size(int64_t value) { return value >= 0 && value < INT32_MAX; }

Scalar element_at(const TensorView& tensor, int64_t position);

}  // namespace tenon::lowering
