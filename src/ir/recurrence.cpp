#include "ir/recurrence.hpp"

#include "ir/loops.hpp"

namespace tenon::ir {
namespace {

using Cell = Recurrent::Cell;

/// What one step sees. Each matrix has a row for each sample.
struct CellStep {
  const CellOptions& options;
  Value state;
  Value projected;
  Value recurrence;
  Value bias;

  /// `count` blocks of x's last axis, from block `first`. Each block is as long as the hidden size.
  Value part(const Value& x, int first, int count = 1) const {
    return slice(x, -1, recurrence.size(0) * first, recurrence.size(0) * count);
  }
  Value activate(int which, const Value& x) const {
    if (!options.activations.empty()) return options.activations[which](x);
    return call(which == 0 && options.cell != Cell::rnn ? Function::sigmoid : Function::tanh, {x});
  }
  Value gate(int which, const Value& sum) const {
    return activate(which, options.clip ? clip(sum, -*options.clip, *options.clip) : sum);
  }
};

Value rnn_step(const CellStep& step) {
  return step.gate(0, matmul(step.state, step.recurrence, step.projected));
}

Value gru_step(const CellStep& step) {
  const Value& h = step.state;
  const Value gates =
      step.gate(0, matmul(h, step.part(step.recurrence, 0, 2), step.part(step.projected, 0, 2)));
  const Value update = step.part(gates, 0);
  const Value reset = step.part(gates, 1);
  const Value weights = step.part(step.recurrence, 2);
  const Value given = step.part(step.projected, 2);
  const Value candidate = step.options.cell == Cell::gru_reset_after
                              ? given + reset * matmul(h, weights, step.bias)
                              : matmul(reset * h, weights, given);
  return (1 - update) * step.gate(1, candidate) + update * h;
}

Value lstm_step(const CellStep& step) {
  const Value hidden = step.part(step.state, 0);
  const Value read = step.options.before_product ? step.options.before_product(hidden) : hidden;
  const Value sums = matmul(read, step.recurrence, step.projected);
  const Value& peepholes = step.options.peepholes;
  const auto gate = [&](int which, const Value& cell) {
    const Value sum = step.part(sums, which);
    return step.gate(0, peepholes ? sum + step.part(peepholes, which) * cell : sum);
  };
  const Value before = step.part(step.state, 1);
  const Value input = gate(0, before);
  const Value forget = step.options.couples_gates ? 1 - input : gate(2, before);
  const Value cell = forget * before + input * step.gate(1, step.part(sums, 3));
  return concat({gate(1, cell) * step.activate(2, cell), cell}, 1);
}

}  // namespace

Value recur_stepwise(const CellOptions& options, const Value& initial, const Value& projected,
                     const Value& recurrence, const Value& bias) {
  Values sequences{projected};
  if (options.is_running) sequences.push_back(options.is_running);
  return recur(initial, sequences, [&](const Values& in) {
    const CellStep step{options, in[0], in[1], recurrence, bias};
    const Value next = options.cell == Cell::rnn    ? rnn_step(step)
                       : options.cell == Cell::lstm ? lstm_step(step)
                                                    : gru_step(step);
    return options.is_running ? select(in[2], next, in[0]) : next;
  });
}

Value recurrent(const CellOptions& options, const Value& initial, const Value& projected,
                const Value& recurrence, const Value& bias) {
  const Size steps = projected.size(0);
  const bool is_usual = options.activations.empty() && !options.clip && !options.couples_gates &&
                        !options.before_product && !options.peepholes && !options.is_running &&
                        is_float(initial.type());
  if (!is_usual || (steps.is_constant() && steps.constant_term() <= most_unrolled_trips))
    return recur_stepwise(options, initial, projected, recurrence, bias);
  const Value start = bias ? bias : initial.builder().literal(0, initial.type());
  return initial.builder().add(
      Recurrent{options.cell},
      {initial, with_shape(projected, {steps, initial.size(0), recurrence.size(1)}), recurrence,
       broadcast_to(start, {recurrence.size(0)})},
      stacked(initial.node().type, steps));
}

}  // namespace tenon::ir
