#include "derive/reverse.hpp"

#include <algorithm>

#include "derive/loop_states.hpp"
#include "derive/transposes.hpp"
#include "ir/recurrent_sweep.hpp"

namespace tenon::derive {
namespace {

bool has_select(const Node& node) {
  const auto* map = node.as<Map>();
  if (const Graph* body = node.body()) return std::ranges::any_of(body->nodes, has_select);
  return map != nullptr && is_float(node.type.element) && node.origin == Origin::data &&
         map->expression.result().function == Function::select;
}

class ReverseSweep {
 public:
  ReverseSweep(const Values& inputs, bool may_hide_nan)
      : inputs_(inputs), dependence_(inputs), may_hide_nan_(may_hide_nan) {}

  /// The latest node always goes next, so it has all its parts. Where a node is handed to a simpler
  /// form that holds a node which is done, that one is visited again: the rules are linear.
  Values run(const Values& outputs, const Values& adjoints) {
    for (size_t i = 0; i < outputs.size(); ++i) pass(outputs[i], [&] { return adjoints[i]; });
    std::map<NodeId, Value> found;
    while (!waiting_.empty()) {
      auto last = waiting_.extract(std::prev(waiting_.end()));
      const Value y(inputs_[0].builder(), last.key());
      y.builder().set_name(y.node().name);
      const Value g = last.mapped().take();
      if (y.node().is<Input>()) {
        found[y.id()] = sum_of(found[y.id()], g);
      } else if (g || y.node().is<Loop>()) {
        visit(y, g);
      }
    }
    Values results;
    for (const Value& input : inputs_) results.push_back(found[input.id()]);
    return results;
  }

 private:
  Adjoint& adjoint_of(const Value& x) { return waiting_.try_emplace(x.id(), x).first->second; }

  /// `part` is called only if x changes.
  void pass(const Value& x, FunctionRef<Value()> part) {
    if (dependence_.has(x)) adjoint_of(x).add(part());
  }

  void visit(const Value& y, const Value& g) {
    const auto pass_on = [&](const Value& same) { pass(same, [&] { return g; }); };
    if (const Value simpler = simpler_form(y, dependence_.of_operands(y))) return pass_on(simpler);
    const Primitive primitive = y.node().primitive;
    const Values x = operands_of(y);
    const auto to_first = [&](FunctionRef<Value()> part) { pass(x[0], part); };
    match(
        primitive,
        [&](const Map& map) {
          const Function function = map.expression.result().function;
          const Values arguments = passes::arguments_of(y, function);
          for (size_t i = 0; i < arguments.size(); ++i)
            pass(arguments[i], [&] { return times_slope(function, i, arguments, y, g); });
        },
        [&](const View&) { transpose_view(y, g, adjoint_of(x[0])); },
        [&](const Reshape&) { to_first([&] { return reshape(g, x[0].shape()); }); },
        [&](const Concat& joint) {
          Size start = 0;
          for (const Value& part : x) {
            pass(part, [&] { return slice(g, joint.axis, start, part.size(joint.axis)); });
            start = start + part.size(joint.axis);
          }
        },
        [&](const Reduce&) { to_first([&] { return broadcast_to(g, x[0].shape()); }); },
        [&](const PrefixScan& scan) {
          to_first([&] {
            return reverse(prefix_scan(scan.kind, reverse(g, scan.axis), scan.axis), scan.axis);
          });
        },
        [&](const AnyOf<Gather, GatherElements> auto&) {
          transpose_gather(y, g, adjoint_of(x[0]));
        },
        [&](const Scatter& update) {
          pass(x[2], [&] { return adjoint_of_updates(y, g); });
          to_first(
              [&] { return update.combine ? g : scatter(g, x[1], zeros_like(x[2]), update.axis); });
        },
        [&](const MatMul&) {
          for (const int i : {0, 1})
            pass(x[i], [&] { return adjoint_of_factor(y, g, i, may_hide_nan_); });
          pass_on(x[2]);
        },
        [&](const Conv&) {
          for (const int i : {0, 1, 2}) pass(x[i], [&] { return adjoint_of_convolution(y, g, i); });
        },
        [&](const Pool&) { pass_on(decompose(primitive, x, y.shape())); },
        [&](const Resample&) {
          const Value transposed = transposed_resampling(y, g);
          transposed ? adjoint_of(x[0]).add(transposed)
                     : pass_on(decompose(primitive, x, y.shape()));
        },
        [&](const AnyOf<Softmax, LayerNorm> auto&) {
          to_first([&] { return times_jacobian(y, g); });
        },
        [&](const Result& result) {
          Value& own = of_results_[x[0].id()][result.position];
          own = sum_of(own, g);
          adjoint_of(x[0]);
        },
        [&](const Loop&) {
          reverse_loop(y, recorded_states(y), of_results_.extract(y.id()).mapped());
        },
        [&](const Recurrent&) {
          if (has_sweeps && !dependence_.has(x[2]) && !dependence_.has(x[3]))
            return sweep_backwards(y, g);
          const Value stepwise = decompose(primitive, x, y.shape());
          if (!stepwise.node().is<Result>()) return pass_on(stepwise);
          reverse_loop(stepwise.operand(0), {states_before(x[0], y)}, {{1, g}});
        },
        [](const AnyOf<Sort, Attention, Append, Forest, Lookup, RecurrentSweep, Segments, Region,
                       Dequantise> auto&) {},
        [](const AnyOfBytes auto&) {}, [](const AnySource auto&) {});
  }

  /// For a Recurrent whose weights do not change.
  void sweep_backwards(const Value& y, const Value& g) {
    if (!y.facts().decide(less(0, y.size(0)), true)) return;
    const Value initial = y.operand(0);
    const Value projected = y.operand(1);
    const Value both = sweep_through(y, states_before(initial, y), true, zeros_like(initial), g);
    pass(projected, [&] { return slice(both, 2, 0, projected.size(2)); });
    pass(initial,
         [&] { return slice(element(both, 0, 0), 1, projected.size(2), initial.size(1)); });
  }

  /// A loop over the trips from last to first. Each trip is computed again from its `states` and
  /// from any products that were stacked. The loop carries the adjoints of the states and of the
  /// operands that all trips share.
  void reverse_loop(const Value& whole, const Values& states, std::map<int, Value> adjoints) {
    const Loop loop = *whole.node().as<Loop>();
    Builder& builder = whole.builder();
    const Values x = operands_of(whole);
    const LoopDependence changes(loop, dependence_.of_operands(whole));
    Trip trip;
    const auto backwards = [&](const Value& sequence) {
      return trip.add_sequence(reverse(sequence, 0));
    };
    Values arguments = x;
    // The operands that change, with the sequences last, as their adjoints are slices.
    std::vector<int> changing;
    for (int i = 0; i < std::ssize(x); ++i) {
      if (i < loop.state_count + loop.sequence_count) {
        arguments[i] = backwards(i < loop.state_count ? states[i] : x[i]);
      } else if (changes.operands[i]) {
        arguments[i] = builder.placeholder(x[i].node().type);
        trip.others.push_back({arguments[i], x[i]});
      }
      if (changes.operands[i]) changing.push_back(i);
    }
    std::stable_partition(changing.begin(), changing.end(),
                          [&](int i) { return !loop.is_sequence(i); });

    const Values results =
        builder.add_inline(with_recorded_states(*loop.body, builder.facts()), arguments);
    const Values stacks = add_loop(builder, loop, x);
    Values seeds(results.size());
    for (int i = 0; i < std::ssize(results); ++i) {
      if (i < loop.state_count && changes.results[i])
        seeds[i] = trip.add_state(or_zeros(adjoints[i], x[i]));
      if (i >= loop.state_count && adjoints[i]) seeds[i] = backwards(adjoints[i]);
      if (i >= loop.state_count && results[i].node().is<MatMul>())
        trip.sequences.push_back({results[i], reverse(stacks[i], 0)});
    }
    Values inputs;
    for (const int i : changing) inputs.push_back(arguments[i]);
    const Values found = ReverseSweep(inputs, may_hide_nan_).run(results, seeds);
    for (size_t k = 0; k < changing.size(); ++k) {
      const int i = changing[k];
      const bool is_shared = i >= loop.state_count + loop.sequence_count;
      trip.results.push_back(is_shared ? sum_of(trip.add_state(zeros_like(x[i])), found[k])
                                       : or_zeros(found[k], inputs[k]));
    }
    hoist_work_on_sequences(loop.trips, trip);
    const Values repeated = repeat(loop.trips, trip);
    for (size_t k = 0; k < changing.size(); ++k) {
      pass(x[changing[k]],
           [&] { return loop.is_sequence(changing[k]) ? reverse(repeated[k], 0) : repeated[k]; });
    }
  }

  const Values& inputs_;
  Dependence dependence_;
  bool may_hide_nan_;
  std::map<NodeId, Adjoint> waiting_;
  std::map<NodeId, std::map<int, Value>> of_results_;  // By loop and position.
};

}  // namespace

Values adjoints_of(const Values& inputs, const Values& outputs, const Values& adjoints) {
  if (inputs.empty()) return {};
  const Graph& graph = inputs[0].builder().graph();
  std::vector<NodeId> roots;
  std::ranges::transform(outputs, std::back_inserter(roots), &Value::id);
  const bool may_hide_nan = std::ranges::any_of(ancestors(graph, roots),
                                                [&](NodeId id) { return has_select(graph[id]); });
  return ReverseSweep(inputs, may_hide_nan).run(outputs, adjoints);
}

}  // namespace tenon::derive
