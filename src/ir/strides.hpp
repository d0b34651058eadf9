// How the primitives that rearrange and pick elements walk their operands, for given strides.
#pragma once

#include "ir/primitives.hpp"

namespace tenon::ir {

/// A View's result, in the memory of its operand.
struct ViewStrides {
  int64_t offset = 0;
  Dims strides;
};
ViewStrides strides_of(const View& view, const Dims& operand, Symbols symbols = {});

/// The gather's result at index i is x[dot(i, data) + positions[dot(i, indices)] * step].
struct GatherStrides {
  Dims data;  ///< Both have the result's rank.
  Dims indices;
  int64_t step;
};

/// The axis that a Gather or a GatherElements picks along, and which of the two it is.
struct Picking {
  Picking(const Gather& gather) : axis(gather.axis) {}
  Picking(const GatherElements& gather) : axis(gather.axis), is_elementwise(true) {}

  GatherStrides strides(const Dims& data, const Dims& indices) const;

  size_t axis;
  bool is_elementwise = false;
};

/// A Scatter's other axes: those along which its indices differ, and those that share them. Each
/// shape has 1 for the rest.
struct ScatterLines {
  Dims lines;
  Dims columns;
};
ScatterLines lines_of_scatter(const Dims& indices, const Dims& strides, size_t axis);

/// Nothing unless it is one of the two gathers.
std::optional<Picking> as_picking(const Primitive& primitive);

}  // namespace tenon::ir
