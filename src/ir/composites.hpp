// Composites: how to add one to a graph, and what it means in terms of the primitives.
#pragma once

#include <functional>

#include "ir/operations.hpp"

namespace tenon::ir {

/// Throws unless they are floats of one type.
void require_floats(const Values& values);

// ir/primitives.hpp gives the layout of each operand. `outputs` are the spatial sizes of the
// result.

/// The bias may be left empty.
Value convolve(const Value& x, const Value& weights, const Value& bias,
               const std::vector<Window>& windows, const Shape& outputs);
Value pool(Reduction kind, const Value& x, const std::vector<Window>& windows,
           const Shape& outputs);
Value softmax(const Value& x, int axis);
Value log_softmax(const Value& x, int axis);
/// The scale and the bias are broadcast to vectors, and may be left empty.
Value layer_norm(const Value& x, const Value& scale, const Value& bias, Operand epsilon,
                 bool centred = true);
Value resample(const Value& x, int axis, const Value& positions, const Value& weights);
/// `tables` are the roots, nodes, thresholds and leaves, which the caller has checked.
Value forest(const Value& x, const Values& tables, Forest settings);
Value look_up(const Value& x, const Value& keys);
Value segments(const Value& indices, const Size& count);

bool is_composite(const Primitive& primitive);

/// Adds the nodes that compute a composite of this result shape. Some may be simpler composites.
Value decompose(const Primitive& composite, const Values& operands, const Shape& shape);

}  // namespace tenon::ir
