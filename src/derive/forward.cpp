#include "derive/forward.hpp"

#include <algorithm>
#include <set>

#include "derive/loop_states.hpp"
#include "ir/recurrent_sweep.hpp"

namespace tenon::derive {
namespace {

Value tangent_of_call(const Value& y, Function function, FunctionRef<Value(const Value&)> tangent) {
  const Values x = passes::arguments_of(y, function);
  if (function == Function::select) {
    const auto branch = [&](const Value& side) {
      return tangent(side) ? Operand(tangent(side)) : 0;
    };
    return select(x[0], branch(x[1]), branch(x[2]));
  }
  Value total;
  for (size_t i = 0; i < x.size(); ++i) {
    if (tangent(x[i])) total = sum_of(total, times_slope(function, i, x, y, tangent(x[i])));
  }
  return total ? cast(total, y.type()) : total;
}

class ForwardSweep {
 public:
  ForwardSweep(const Values& inputs, const Values& tangents) : dependence_(inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) tangents_[inputs[i].id()] = tangents[i];
  }

  /// Visits the changing nodes under `root` that have no tangent yet, each after its operands.
  Value tangent_of(const Value& root) {
    std::set<NodeId> waiting;
    for (Values stack{root}; !stack.empty();) {
      const Value value = stack.back();
      stack.pop_back();
      if (!dependence_.has(value) || tangents_.contains(value.id()) ||
          !waiting.insert(value.id()).second) {
        continue;
      }
      std::ranges::copy(operands_of(value), std::back_inserter(stack));
    }
    for (const NodeId id : waiting) {
      if (tangents_.contains(id)) continue;
      const Value y(root.builder(), id);
      y.builder().set_name(y.node().name);
      const Value tangent = visit(y);
      tangents_[id] = tangent ? broadcast_to(tangent, y.shape()) : tangent;
    }
    return known(root);
  }

  /// A loop that carries tangents computes the values too. This takes them from there, so that the
  /// model's own loop need not run.
  Values from_joint_loops(const Values& roots) const {
    return passes::substituted(roots, joint_results_);
  }

 private:
  Value known(const Value& value) const {
    const auto found = tangents_.find(value.id());
    return found == tangents_.end() ? Value() : found->second;
  }

  Value visit(const Value& y) {
    const Primitive primitive = y.node().primitive;
    const Values x = operands_of(y);
    if (const auto* result = std::get_if<Result>(&primitive)) {
      const auto loop = loops_.find(x[0].id());
      return loop == loops_.end() ? Value() : loop->second[result->position];
    }
    Values d;
    for (const Value& operand : x) d.push_back(known(operand));
    if (std::ranges::none_of(d, &Value::operator bool)) return {};
    if (const Value simpler = simpler_form(y, dependence_.of_operands(y)))
      return tangent_of(simpler);

    const auto linear_in = [&](const Axes& positions) {
      Values operands = x;
      for (const int i : positions) operands[i] = or_zeros(d[i], x[i]);
      return y.builder().add(primitive, operands, TensorType(y.node().type));
    };
    const auto by_product_rule = [&](const auto& multiply) {
      return sum_of(sum_of(d[0] ? multiply(d[0], x[1]) : d[0], d[1] ? multiply(x[0], d[1]) : d[1]),
                    d[2]);
    };
    return match(
        primitive,
        [&](const Map& map) {
          return tangent_of_call(y, map.expression.result().function,
                                 [&](const Value& argument) { return known(argument); });
        },
        [&](const AnyOf<View, Reshape, Reduce, Gather, GatherElements, PrefixScan, Pool,
                        Resample> auto&) { return linear_in({0}); },
        [&](const Scatter&) {
          return linear_in({0, 2});
        },
        [&](const Concat&) { return linear_in(axis_range(0, static_cast<int>(x.size()))); },
        [&](const MatMul&) { return by_product_rule(times_matrix); },
        [&](const Conv&) {
          return by_product_rule([&](const Value& image, const Value& weights) {
            return y.builder().add(primitive, {image, weights, zeros_like(x[2])},
                                   TensorType(y.node().type));
          });
        },
        [&](const AnyOf<Softmax, LayerNorm> auto&) { return times_jacobian(y, d[0]); },
        [&](const Loop&) {
          loops_[y.id()] = tangents_of_loop(y, {});
          return Value();
        },
        [&](const Recurrent&) {
          if (has_sweeps && !d[2] && !d[3]) {
            return sweep_through(y, states_before(x[0], y), false, or_zeros(d[0], x[0]),
                                 or_zeros(d[1], x[1]));
          }
          const Value stepwise = decompose(primitive, x, y.shape());
          if (!stepwise.node().is<Result>()) return tangent_of(stepwise);
          return tangents_of_loop(stepwise.operand(0), {states_before(x[0], y)}).back();
        },
        [](const AnyOf<Result, Sort, Attention, Append, Forest, Lookup, RecurrentSweep, Segments,
                       Region, Dequantise, IntegerConv, Translate, BytePool> auto&) {
          return Value();
        },
        [](const AnySource auto&) { return Value(); });
  }

  /// A loop that carries the states' tangents. It carries the states too, unless `states` has them
  /// as each trip finds them.
  Values tangents_of_loop(const Value& whole, const Values& states) {
    const Loop loop = *whole.node().as<Loop>();
    const Values x = operands_of(whole);
    const LoopDependence changes(loop, dependence_.of_operands(whole));
    Values d;
    for (const Value& operand : x) d.push_back(tangent_of(operand));
    Trip trip;
    Values arguments = x;
    for (int i = 0; i < loop.state_count + loop.sequence_count; ++i) {
      const bool is_state = i < loop.state_count;
      arguments[i] = !is_state        ? trip.add_sequence(x[i])
                     : states.empty() ? trip.add_state(x[i])
                                      : trip.add_sequence(states[i]);
      if (!changes.operands[i]) continue;
      dependence_.add(arguments[i]);
      const Value tangent = or_zeros(d[i], x[i]);
      tangents_[arguments[i].id()] =
          is_state ? trip.add_state(tangent) : trip.add_sequence(tangent);
    }
    const Values results = whole.builder().add_inline(*loop.body, arguments);
    std::vector<size_t> value_places;
    std::map<int, size_t> places;
    for (int i = 0; i < std::ssize(results); ++i) {
      value_places.push_back(trip.results.size());
      if (states.empty()) trip.results.push_back(results[i]);
      if (!changes.results[i]) continue;
      places[i] = trip.results.size();
      trip.results.push_back(or_zeros(tangent_of(results[i]), results[i]));
    }
    trip.results = from_joint_loops(trip.results);
    if (!states.empty()) hoist_work_on_sequences(loop.trips, trip);
    const Values repeated = repeat(loop.trips, trip);
    const Values own = states.empty() ? add_loop(whole.builder(), loop, x) : Values();
    for (size_t i = 0; i < own.size(); ++i) {
      const Value& joint = repeated[value_places[i]];
      if (!joint.is(own[i])) joint_results_[own[i].id()] = joint;
    }
    Values tangents(results.size());
    for (const auto& [position, place] : places) tangents[position] = repeated[place];
    return tangents;
  }

  Dependence dependence_;
  std::map<NodeId, Value> tangents_;
  std::map<NodeId, Values> loops_;      // The tangents of each loop's results.
  passes::Replacements joint_results_;  // By the Result of the model's loop that each equals.
};

}  // namespace

Values tangents_of(const Values& outputs, const Values& inputs, const Values& tangents) {
  ForwardSweep sweep(inputs, tangents);
  Values results;
  for (const Value& output : outputs) results.push_back(sweep.tangent_of(output));
  return results;
}

Values with_tangents(Values values, const Values& outputs, const Values& inputs,
                     const Values& tangents) {
  ForwardSweep sweep(inputs, tangents);
  for (const Value& y : outputs) values.push_back(or_zeros(sweep.tangent_of(y), y));
  return sweep.from_joint_loops(values);
}

}  // namespace tenon::derive
