// The steps of an RNN, a GRU and an LSTM.
#pragma once

#include <functional>

#include "ir/operations.hpp"

namespace tenon::ir {

/// A GRU's gates are update, reset and candidate. An LSTM's are input, output, forget and cell.
inline int gate_count(Recurrent::Cell cell) {
  return cell == Recurrent::Cell::rnn ? 1 : cell == Recurrent::Cell::lstm ? 4 : 3;
}
/// An LSTM's state is h and c side by side.
inline int state_count(Recurrent::Cell cell) { return cell == Recurrent::Cell::lstm ? 2 : 1; }

/// A cell, and the ways in which it may differ from the usual one.
struct CellOptions {
  using Activation = std::function<Value(const Value&)>;

  Recurrent::Cell cell;
  /// In ONNX's order. Empty for the usual sigmoids and tanh.
  std::vector<Activation> activations{};
  std::optional<float> clip{};  ///< Bounds each gate's sum.
  bool couples_gates = false;   ///< An LSTM's forget gate is 1 - its input gate.
  Activation before_product{};  ///< If set, an LSTM's product reads this of its hidden state.
  Value peepholes{};
  /// [steps, n, 1]. A sample's state stops changing where this is false.
  Value is_running{};
};

/// The state after each step. ir::Recurrent describes the operands, and the bias may be left empty.
Value recurrent(const CellOptions& options, const Value& initial, const Value& projected,
                const Value& recurrence, const Value& bias);

/// The same from primitives alone.
Value recur_stepwise(const CellOptions& options, const Value& initial, const Value& projected,
                     const Value& recurrence, const Value& bias);

}  // namespace tenon::ir
