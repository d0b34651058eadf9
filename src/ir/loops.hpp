// Turns a body that was built once, on placeholders, into a Loop.
#pragma once

#include <functional>

#include "ir/operations.hpp"

namespace tenon::ir {

/// Unrolled trips can join a per-sample program, and cost no child plan.
inline constexpr int64_t most_unrolled_trips = 16;

/// `type`, with a new first axis.
TensorType stacked(TensorType type, const Size& count);
TensorType type_of_result(const Loop& loop, int position);

/// Adds the loop as it is, and gives all its results.
Values add_loop(Builder& builder, const Loop& loop, const Values& operands);

/// One trip, in the graph around the loop. What it computes without a placeholder is the same on
/// every trip, and stays outside the loop.
struct Trip {
  /// A placeholder, and its first value or its whole sequence.
  struct Argument {
    Value placeholder;
    Value given;
  };

  std::vector<Argument> states;
  std::vector<Argument> sequences;
  /// Values that are the same on every trip need no placeholder, but may have one.
  std::vector<Argument> others;
  /// An int64 placeholder for 0, 1, 2, ..., or nothing.
  Value number;
  /// The next value of each state, and then the slices to stack.
  Values results;

  /// These two give the placeholder.
  Value add_state(const Value& initial);
  Value add_sequence(const Value& sequence);
};

/// The last states, and then the slices, stacked. Trips that share no state become work on whole
/// sequences where they can.
Values repeat(const Size& trips, const Trip& trip);

/// The states after each step, stacked. `step` gets the last state, and then one slice of each
/// sequence. A short loop is unrolled.
Value recur(const Value& initial, const Values& sequences,
            const std::function<Value(const Values&)>& step);

}  // namespace tenon::ir
