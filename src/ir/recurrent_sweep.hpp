// The derivative of a recurrent layer with fixed weights, as a sweep through its steps.
#pragma once

#include "base/build_subset.hpp"
#include "ir/operations.hpp"

namespace tenon::ir {

/// A build that is cut down may lack the kernel. It then differentiates the layer as any other
/// loop.
inline constexpr bool has_sweeps = tenon::is_kept(&BuildSubset::kernels, "recurrent_sweep");

/// The sweep through `layer`, which is a Recurrent. `before` has the state that each step found.
Value sweep_through(const Value& layer, const Value& before, bool is_backwards, const Value& start,
                    const Value& changes);

/// A RecurrentSweep from primitives alone: the slopes of all steps at once, and then a linear loop.
Value sweep_stepwise(const RecurrentSweep& sweep, const Values& operands);

}  // namespace tenon::ir
