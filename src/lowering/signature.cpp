#include "lowering/signature.hpp"

#include <algorithm>

#include "tensor/strided.hpp"

namespace tenon::lowering {

Scalar element_at(const TensorView& tensor, int64_t position) {
  return load(tensor, offset_at(tensor.shape, tensor.strides, position));
}

bool Signature::match(const Slots& slots, std::vector<int64_t>& symbols) const {
  for (const auto& [slot, type] : tensors) {
    if (slots[slot].type != type.element || slots[slot].rank() != type.shape.size()) return false;
  }
  symbols.resize(symbol_count);
  for (const auto& [slot, position, is_element, symbol] : sources) {
    const TensorView& tensor = is_element ? slots.readable(slot) : slots[slot];
    if (is_element && position >= tensor.size()) return false;
    const int64_t value =
        is_element ? element_at(tensor, position).integer() : tensor.shape[position];
    if (is_element ? !is_plain_size(value) : value < 0) return false;
    symbols[symbol] = value;
  }
  for (const auto& [slot, type] : tensors) {
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      if (type.shape[axis].evaluate(symbols) != slots[slot].shape[axis]) return false;
    }
  }
  for (const auto& [slot, position, value] : elements) {
    if (position >= slots[slot].size() || element_at(slots.readable(slot), position) != value)
      return false;
  }
  return std::ranges::all_of(guards,
                             [&](const ir::Condition& guard) { return guard.holds(symbols); });
}

}  // namespace tenon::lowering
