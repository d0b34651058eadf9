#include "ir/recurrent_sweep.hpp"

#include "ir/loops.hpp"
#include "ir/recurrence.hpp"

namespace tenon::ir {
namespace {

/// Cuts a last axis into blocks that are as long as the hidden size.
struct Blocks {
  Size hidden;

  Value operator()(const Value& x, int first, int count = 1) const {
    return slice(x, -1, hidden * first, hidden * count);
  }
};

/// An activation and its slope.
struct Gate {
  Value value;
  Value slope;
};

Gate sigmoid_gate(const Value& sum) {
  return {call(Function::sigmoid, {sum}), call(Function::sigmoid_slope, {sum})};
}
Gate tanh_gate(const Value& sum) {
  return {call(Function::tanh, {sum}), call(Function::tanh_slope, {sum})};
}
Value chained(const Value& change, const Value& slope) {
  return call(Function::chain, {change, slope});
}

/// The slopes within one step. Each is a diagonal matrix.
struct StepSlopes {
  /// Along each gate's sum, of the value that the gate makes: the state or one of its two halves,
  /// or a GRU's product with its reset gate.
  Values gates;
  Value kept{};   ///< Of a GRU's state, or of an LSTM's cell, along the one before.
  Value inner{};  ///< A GRU's reset gate, or the slope of an LSTM's output along its cell.
};

StepSlopes slopes_of(Recurrent::Cell cell, const Blocks& part, const Value& before,
                     const Value& projected, const Value& sums) {
  if (cell == Recurrent::Cell::rnn) return {{tanh_gate(sums).slope}};
  if (cell == Recurrent::Cell::lstm) {
    const Gate input = sigmoid_gate(part(sums, 0));
    const Gate output = sigmoid_gate(part(sums, 1));
    const Gate forget = sigmoid_gate(part(sums, 2));
    const Gate candidate = tanh_gate(part(sums, 3));
    const Gate squashed = tanh_gate(forget.value * part(before, 1) + input.value * candidate.value);
    return {{chained(input.slope, candidate.value), chained(output.slope, squashed.value),
             chained(forget.slope, part(before, 1)), chained(candidate.slope, input.value)},
            forget.value,
            chained(squashed.slope, output.value)};
  }
  const bool resets_after = cell == Recurrent::Cell::gru_reset_after;
  const auto sum_of_gate = [&](int which) {
    return resets_after ? part(sums, which) + part(projected, which) : part(sums, which);
  };
  const Gate update = sigmoid_gate(sum_of_gate(0));
  const Gate reset = sigmoid_gate(sum_of_gate(1));
  const Value last = part(sums, 2);
  const Gate candidate = tanh_gate(resets_after ? part(projected, 2) + reset.value * last : last);
  return {{chained(update.slope, before - candidate.value),
           chained(reset.slope, resets_after ? last : before),
           chained(candidate.slope, 1 - update.value)},
          update.value,
          reset.value};
}

/// One step, as a linear map and as its transpose. Each matrix has a row for each sample.
struct LinearStep {
  struct Adjoints {
    Value of_projected;
    Value of_state;
  };

  Recurrent::Cell cell;
  Blocks part;
  Value recurrence;
  StepSlopes slopes;

  Value through(int gate, const Value& change) const { return chained(change, slopes.gates[gate]); }

  Value tangent(const Value& state, const Value& projected) const {
    if (cell == Recurrent::Cell::rnn) return through(0, matmul(state, recurrence, projected));
    const bool is_lstm = cell == Recurrent::Cell::lstm;
    const int gates = is_lstm ? 4 : 2;
    const Value sums =
        matmul(part(state, 0), part(recurrence, 0, gates), part(projected, 0, gates));
    const auto of_gate = [&](int gate) { return through(gate, part(sums, gate)); };
    if (is_lstm) {
      const Value next =
          of_gate(0) + of_gate(2) + of_gate(3) + chained(part(state, 1), slopes.kept);
      return concat({of_gate(1) + chained(next, slopes.inner), next}, 1);
    }
    const auto reset = [&](const Value& x) { return of_gate(1) + chained(x, slopes.inner); };
    const Value candidate = cell == Recurrent::Cell::gru
                                ? matmul(reset(state), part(recurrence, 2), part(projected, 2))
                                : reset(matmul(state, part(recurrence, 2))) + part(projected, 2);
    return of_gate(0) + through(2, candidate) + chained(state, slopes.kept);
  }

  Adjoints adjoints(const Value& next) const {
    const auto back = [&](const Value& sums, int first, int count) {
      return matmul(sums, transpose(part(recurrence, first, count)));
    };
    if (cell == Recurrent::Cell::rnn) return {through(0, next), back(through(0, next), 0, 1)};
    if (cell == Recurrent::Cell::lstm) {
      const Value h = part(next, 0);
      const Value c = part(next, 1) + chained(h, slopes.inner);
      const Value sums = concat({through(0, c), through(1, h), through(2, c), through(3, c)}, 1);
      return {sums, concat({back(sums, 0, 4), chained(c, slopes.kept)}, 1)};
    }
    const bool resets_after = cell == Recurrent::Cell::gru_reset_after;
    const Value candidate = through(2, next);
    const Value reset = resets_after ? candidate : back(candidate, 2, 1);
    const Value unreset = chained(reset, slopes.inner);
    const Value sums = concat({through(0, next), through(1, reset), candidate}, 1);
    return {sums, back(part(sums, 0, 2), 0, 2) + chained(next, slopes.kept) +
                      (resets_after ? back(unreset, 2, 1) : unreset)};
  }
};

/// The `sums` of a RecurrentSweep.
Value gate_sums(Recurrent::Cell cell, const Value& before, const Value& projected,
                const Value& recurrence, const Value& bias) {
  const Blocks part{recurrence.size(0)};
  const Value h = part(before, 0);
  if (cell == Recurrent::Cell::gru_reset_after)
    return matmul(h, recurrence, pad(bias, 0, part.hidden * 2, 0, 0));
  if (cell != Recurrent::Cell::gru) return matmul(h, recurrence, projected);
  const Value gates = matmul(h, part(recurrence, 0, 2), part(projected, 0, 2));
  const Value reset = sigmoid_gate(part(gates, 1)).value * h;
  return concat({gates, matmul(reset, part(recurrence, 2), part(projected, 2))}, 2);
}

}  // namespace

Value sweep_through(const Value& layer, const Value& before, bool is_backwards, const Value& start,
                    const Value& changes) {
  const Recurrent::Cell cell = layer.node().as<Recurrent>()->cell;
  const Value projected = layer.operand(1);
  const Value recurrence = layer.operand(2);
  const Value sums = gate_sums(cell, before, projected, recurrence, layer.operand(3));
  TensorType type = layer.node().type;
  if (is_backwards) type.shape[2] = projected.size(2) + type.shape[2];
  return layer.builder().add(RecurrentSweep{cell, is_backwards},
                             {start, changes, recurrence, before, projected, sums}, type);
}

Value sweep_stepwise(const RecurrentSweep& sweep, const Values& operands) {
  using Operand = RecurrentSweep::Operand;
  const Value& recurrence = operands[Operand::recurrence];
  const Blocks part{recurrence.size(0)};
  const auto in_order = [&](const Value& x) { return sweep.is_backwards ? reverse(x, 0) : x; };
  Trip trip;
  const auto of_one_step = [&](const Value& x) { return x ? trip.add_sequence(in_order(x)) : x; };

  const StepSlopes all = slopes_of(sweep.cell, part, operands[Operand::before],
                                   operands[Operand::projected], operands[Operand::sums]);
  LinearStep step{
      sweep.cell, part, recurrence, {{}, of_one_step(all.kept), of_one_step(all.inner)}};
  for (const Value& gate : all.gates) step.slopes.gates.push_back(of_one_step(gate));
  const Value carried = trip.add_state(operands[Operand::start]);
  const Value change = of_one_step(operands[Operand::changes]);
  const Size steps = operands[Operand::changes].size(0);
  if (!sweep.is_backwards) {
    trip.results.assign(2, step.tangent(carried, change));
    return repeat(steps, trip)[1];
  }
  const auto [of_projected, of_state] = step.adjoints(carried + change);
  trip.results = {of_state, of_projected, of_state};
  const Values stacks = repeat(steps, trip);
  return in_order(concat({stacks[1], stacks[2]}, 2));
}

}  // namespace tenon::ir
