// Walking and copying strided tensors, without allocating.
#pragma once

#include <array>
#include <span>

#include "base/arithmetic.hpp"
#include "tenon/tensor.hpp"

namespace tenon {

/// Calls `visit(offsets)` for the row-major positions [first, last) of `shape`, where offsets[i]
/// follows `*strides[i]`. Strides beyond the rank of `shape` are ignored.
template <size_t count, class Visit>
void for_each_index(const Dims& shape, const std::array<const Dims*, count>& strides, int64_t first,
                    int64_t last, Visit visit) {
  if (first >= last) return;
  std::array<int64_t, max_rank> index{};
  std::array<int64_t, count> offsets{};
  int64_t rest = first;
  for (size_t axis = shape.size(); rest > 0 && axis-- > 0;) {
    index[axis] = rest % shape[axis];
    rest /= shape[axis];
    for (size_t i = 0; i < count; ++i) offsets[i] += index[axis] * (*strides[i])[axis];
  }
  for (int64_t position = first; position < last; ++position) {
    visit(offsets);
    for (size_t axis = shape.size(); axis-- > 0;) {
      const bool wraps = ++index[axis] == shape[axis];
      const int64_t move = wraps ? 1 - shape[axis] : 1;
      for (size_t i = 0; i < count; ++i) offsets[i] += move * (*strides[i])[axis];
      if (!wraps) break;
      index[axis] = 0;
    }
  }
}

template <size_t count, class Visit>
void for_each_index(const Dims& shape, const std::array<const Dims*, count>& strides, Visit visit) {
  for_each_index<count>(shape, strides, 0, element_count(shape), visit);
}

/// The offset of the row-major `position` of `shape`.
inline int64_t offset_at(const Dims& shape, const Dims& strides, int64_t position) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); position > 0 && axis-- > 0;) {
    offset += position % shape[axis] * strides[axis];
    position /= shape[axis];
  }
  return offset;
}

/// dims[first, last)
inline Dims axes_of(const Dims& dims, size_t first, size_t last) {
  return {dims.begin() + first, dims.begin() + last};
}

inline Dims with_axis(Dims dims, size_t axis, int64_t value) {
  dims[axis] = value;
  return dims;
}

inline Dims without_axis(const Dims& dims, size_t axis) {
  Dims rest;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (i != axis) rest.push_back(dims[i]);
  }
  return rest;
}

/// Rewrites a loop nest to visit the same elements with fewer and longer loops: axes are ordered
/// by the first of `strides`, those of size 1 dropped, and neighbours merged where all strides
/// allow. Axes of size 1 are then added in front, up to `least_rank`.
void simplify_loops(Dims& shape, std::span<Dims> strides, size_t least_rank);

/// Strides that read `tensor` as if broadcast: zero along its axes of size 1.
Dims broadcast_strides(const Dims& shape, const Dims& strides);

/// `tensor`, with its first element moved by `offset` elements.
template <class Void>
BasicTensorView<Void> advanced(BasicTensorView<Void> tensor, int64_t offset) {
  tensor.data = tensor.template as<std::byte>() + offset * (bit_width(tensor.type) / 8);
  return tensor;
}

/// The part of `tensor` from `start` along `axis`, `length` long.
template <class Void>
BasicTensorView<Void> narrowed(BasicTensorView<Void> tensor, size_t axis, int64_t start,
                               int64_t length) {
  tensor.shape[axis] = length;
  return advanced(tensor, start * tensor.strides[axis]);
}

/// tensor[position], which has one axis fewer.
inline TensorView first_axis_at(const TensorView& tensor, int64_t position) {
  TensorView part = advanced(tensor, position * tensor.strides[0]);
  part.shape = without_axis(tensor.shape, 0);
  part.strides = without_axis(tensor.strides, 0);
  return part;
}

/// Both have the same type and shape, and do not overlap.
void copy_elements(const ConstTensorView& source, const TensorView& target);

/// For code that treats inputs and outputs alike, and never writes to an input.
inline TensorView as_mutable(const ConstTensorView& tensor) {
  TensorView view(const_cast<void*>(tensor.data), tensor.type, tensor.shape, tensor.strides);
  view.location = tensor.location;
  return view;
}

}  // namespace tenon
