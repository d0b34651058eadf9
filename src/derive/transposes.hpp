// The transposes of the linear nodes. Each takes the adjoint `g` of the node `y`.
#pragma once

#include "derive/adjoint.hpp"

namespace tenon::derive {

// These add to the adjoint of y's first operand.

void transpose_view(const Value& y, const Value& g, Adjoint& adjoint);
void transpose_gather(const Value& y, const Value& g, Adjoint& adjoint);

/// The adjoint of an update of a Scatter that replaces or adds.
Value adjoint_of_updates(const Value& y, const Value& g);
/// Empty unless the Resample's positions are constant.
Value transposed_resampling(const Value& y, const Value& g);
/// The adjoint of operand 0 or 1 of a MatMul. `may_hide_nan` says that the model may leave some of
/// y unused, and that the other operand may be NaN there.
Value adjoint_of_factor(const Value& y, const Value& g, int position, bool may_hide_nan);
/// The adjoint of operand 0, 1 or 2 of a Conv.
Value adjoint_of_convolution(const Value& y, const Value& g, int position);

}  // namespace tenon::derive
