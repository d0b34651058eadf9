// An ONNX Loop or Scan as an ir::Loop, where its trips can be counted before it runs.
#pragma once

#include "ir/loops.hpp"
#include "ops/node.hpp"

namespace tenon::ops {

/// The value of a tensor that is one integer, if lowering knows it.
std::optional<int64_t> known_number(const Value& value);

// Each function below lowers one trip, and gives the last states and then the stacked slices. It
// gives nothing if there are no trips, if a state changes shape, or if the trip gives nothing.

/// The trip takes the states and a slice of each sequence, and gives the next states and slices.
std::optional<Values> lower_scan(const Values& states, const Values& sequences,
                                 FunctionRef<std::optional<Values>(const Values&)> lower_trip);

/// The trip takes its own number and the states. The first state is the condition, which starts as
/// true. It must stay so, or depend on nothing but counters.
std::optional<Values> lower_loop(
    const Node& node, const std::optional<Size>& limit, const Values& states,
    FunctionRef<std::optional<Values>(const Value& number, Values states)> lower_trip);

}  // namespace tenon::ops
