// A reverse pass through a loop needs the states as each trip found them. This decides which of
// them are stored, and which are computed again.
#pragma once

#include "derive/changes.hpp"
#include "ir/loops.hpp"

namespace tenon::derive {

/// Each loop also stacks the states that its trips start from, as its last results, and before
/// those its products, unless they are large. A long loop first becomes a loop over shorter ones,
/// so that only the states between those are stored.
Graph with_recorded_states(const Graph& graph, Facts& facts);

/// Those stacks, for a Loop. If it does not record its states, a copy of it does.
Values recorded_states(const Value& whole);

/// Drops the stacks that nothing reads.
Graph without_unread_stacks(const Graph& graph, Facts& facts);

/// The state before each step, from the first one and those after each step.
Value states_before(const Value& initial, const Value& after);

/// Makes sequences of the values that no state affects, if all trips can compute them at once.
void hoist_work_on_sequences(const Size& trips, Trip& trip);

}  // namespace tenon::derive
