// Where a value lives: a buffer, an offset and strides, all symbolic.
#pragma once

#include "ir/graph.hpp"

namespace tenon::plan {

struct Place {
  static constexpr int no_buffer = -1;

  int buffer = no_buffer;
  ir::TensorType type;
  ir::Size offset;  ///< In elements, like the strides.
  ir::Shape strides;
};

/// What a kernel asks of a tensor. Each of the first four implies those before it.
enum class Layout {
  any,
  unit,        ///< Neighbours along the last axis are adjacent.
  rows,        ///< All the other axes can be walked with one stride.
  contiguous,  ///< Row-major, with no gaps.
  absorbed,    ///< The kernel packed this constant, and needs no place for it.
  updated,     ///< The result holds this operand already, and the kernel changes it in place.
  extended,    ///< The same, but the result may be longer along its last axis but one.
};

/// The stride between the rows of a tensor with `Layout::rows`.
inline int64_t row_stride(const TensorView& tensor) {
  for (size_t axis = tensor.rank(); axis-- > 1;) {
    if (tensor.shape[axis - 1] != 1) return tensor.strides[axis - 1];
  }
  return 0;
}

bool has_layout(const Place& place, Layout layout);
/// Whether every element is at the same address in both.
bool coincide(const Place& a, const Place& b);

Place contiguous_place(int buffer, const ir::TensorType& type);
/// The place of a view's result.
Place viewed(const Place& place, const ir::View& view, const ir::Shape& shape);
/// The place of an operand that would make `place` its view, if the view keeps every element once.
std::optional<Place> unviewed(const Place& place, const ir::View& view, const ir::Shape& shape);
/// The same elements under another shape, if strides can describe that.
std::optional<Place> reshaped(const Place& place, const ir::Shape& shape);

}  // namespace tenon::plan
