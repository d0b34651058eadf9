#include "ops/counted_loops.hpp"

#include <algorithm>

#include "ir/interpreter.hpp"
#include "ir/size_folding.hpp"

namespace tenon::ops {
namespace {

// Counting takes the interpreter a few microseconds a trip, and may be in vain.
constexpr int64_t most_trips_counted = 20'000;

/// One trip. A state that is `is_fixed` never changes, so it is no state of the ir::Loop.
struct LoweredTrip {
  Trip trip;
  std::vector<bool> is_fixed;

  /// The loop's results, with the fixed states back among them.
  Values finish(const Size& trips, const Values& initial) const {
    Values results = repeat(trips, trip);
    for (int i = 0; i < std::ssize(initial); ++i) {
      if (is_fixed[i]) results.insert(results.begin() + i, initial[i]);
    }
    return results;
  }
};

/// `next` with the shape of `state`, or nothing if the two differ.
Value as_next_state(const Value& next, const Value& state) {
  const auto agree = [&](const Size& a, const Size& b) {
    return next.facts().is_known(equal(a, b)) || next.facts().is_known(equal(b, a));
  };
  const bool fits =
      next.type() == state.type() && std::ranges::equal(next.shape(), state.shape(), agree);
  return fits ? with_shape(next, state.shape()) : Value();
}

/// Lowers the trip again if it only passes some states on, as those may be constants.
std::optional<LoweredTrip> lower_once(const Values& initial, std::vector<bool> is_fixed,
                                      FunctionRef<std::optional<Values>(const Values&)> lower) {
  LoweredTrip lowered{{}, is_fixed};
  Values states;
  for (size_t i = 0; i < initial.size(); ++i)
    states.push_back(is_fixed[i] ? initial[i] : lowered.trip.add_state(initial[i]));
  const std::optional<Values> results = lower(states);
  if (!results) return std::nullopt;
  for (size_t i = 0; i < results->size(); ++i) {
    const bool is_state = i < initial.size();
    const Value result = is_state ? as_next_state((*results)[i], states[i]) : (*results)[i];
    if (!result) return std::nullopt;
    if (is_state && result.is(states[i])) is_fixed[i] = true;
    if (!is_state || !is_fixed[i]) lowered.trip.results.push_back(result);
  }
  return is_fixed == lowered.is_fixed ? lowered : lower_once(initial, is_fixed, lower);
}

/// The states that `condition` depends on, if they are all integers that start as constants.
std::optional<std::vector<size_t>> counters_of(const Value& condition, const Trip& trip,
                                               const Value& number) {
  const Graph& graph = condition.builder().graph();
  std::vector<size_t> counters;
  std::vector<NodeId> roots{condition.id()};
  for (size_t root = 0; root < roots.size(); ++root) {
    for (const NodeId id : ancestors(graph, {&roots[root], 1})) {
      if (is_float(graph[id].type.element) || graph[id].origin == Origin::sizes ||
          graph[id].is<Loop>()) {
        return std::nullopt;
      }
      if (!graph[id].is<Input>() || id == number.id()) continue;
      const auto stands_for = [&](const Trip::Argument& state) {
        return state.placeholder.id() == id;
      };
      const size_t state = std::ranges::find_if(trip.states, stands_for) - trip.states.begin();
      if (state == trip.states.size() || !trip.states[state].given.is_constant())
        return std::nullopt;
      if (std::ranges::count(counters, state) > 0) continue;
      counters.push_back(state);
      roots.push_back(trip.results[state].id());
    }
  }
  return counters;
}

/// Runs just the counters, until the condition is false or `limit` trips have been made.
std::optional<int64_t> count_trips(const Value& condition, const Trip& trip, const Value& number,
                                   int64_t limit) {
  const auto counters = counters_of(condition, trip, number);
  if (!counters || product(condition.shape()) != 1) return std::nullopt;
  const Graph& graph = condition.builder().graph();
  KnownValues now;
  for (const size_t i : *counters)
    now[trip.states[i].placeholder.id()] = evaluate_now(trip.states[i].given);
  for (int64_t done = 0; done < most_trips_counted; ++done) {
    now[number.id()] = tensor_of_integers(ElementType::int64, {}, std::array{done});
    if (done + 1 >= limit || to_integers(evaluate_constant(graph, condition.id(), {}, now))[0] == 0)
      return std::min(done + 1, limit);
    KnownValues next;
    for (const size_t i : *counters)
      next[trip.states[i].placeholder.id()] =
          evaluate_constant(graph, trip.results[i].id(), {}, now);
    now = std::move(next);
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> known_number(const Value& value) {
  const auto sizes = as_sizes(value);
  if (!sizes || sizes->size() != 1 || !is_static(*sizes)) return std::nullopt;
  return sizes->front().constant_term();
}

std::optional<Values> lower_scan(const Values& states, const Values& sequences,
                                 FunctionRef<std::optional<Values>(const Values&)> lower_trip) {
  const Size trips = sequences[0].size(0);
  if (!sequences[0].facts().decide(less(0, trips), true)) return std::nullopt;
  Trip slices;
  for (const Value& sequence : sequences) {
    Shape shape = sequence.shape();
    shape[0] = trips;
    slices.add_sequence(with_shape(sequence, shape));
  }
  auto lowered = lower_once(states, std::vector<bool>(states.size()), [&](Values arguments) {
    for (const Trip::Argument& slice : slices.sequences) arguments.push_back(slice.placeholder);
    return lower_trip(arguments);
  });
  if (!lowered) return std::nullopt;
  lowered->trip.sequences = slices.sequences;
  return lowered->finish(trips, states);
}

std::optional<Values> lower_loop(
    const Node& node, const std::optional<Size>& limit, const Values& states,
    FunctionRef<std::optional<Values>(const Value& number, Values states)> lower_trip) {
  const Value number = node.builder().placeholder({ElementType::int64, {}});
  // The condition is true on every trip that runs.
  std::vector<bool> is_fixed(states.size());
  is_fixed[0] = true;
  Value condition;
  auto lowered = lower_once(states, is_fixed, [&](const Values& arguments) {
    std::optional<Values> results = lower_trip(number, arguments);
    if (results) condition = std::exchange(results->front(), states[0]);
    return results;
  });
  if (!lowered) return std::nullopt;

  std::optional<Size> trips = limit;
  if (known_number(condition).value_or(0) == 0) {
    if (limit && !limit->is_constant()) return std::nullopt;
    trips =
        count_trips(condition, lowered->trip, number, limit ? limit->constant_term() : INT64_MAX);
  }
  // The host reports a loop that is beyond the limit.
  if (!trips || !node.facts().decide(less(0, *trips), true) ||
      !node.facts().decide(at_most(*trips, node.limits().loop_trips), true)) {
    return std::nullopt;
  }
  lowered->trip.number = number;
  return lowered->finish(*trips, states);
}

}  // namespace tenon::ops
