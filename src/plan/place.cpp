#include "plan/place.hpp"

namespace tenon::plan {

using ir::Shape;
using ir::Size;
using ir::View;

bool has_layout(const Place& place, Layout layout) {
  const Shape& shape = place.type.shape;
  if (layout == Layout::any || shape.empty()) return true;
  if (shape.back() != 1 && place.strides.back() != 1) return false;
  if (layout == Layout::unit) return true;
  std::optional<Size> expected;
  if (layout == Layout::contiguous) expected = shape.back();
  for (size_t axis = shape.size() - 1; axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (expected && place.strides[axis] != *expected) return false;
    expected = place.strides[axis] * shape[axis];
  }
  return true;
}

bool coincide(const Place& a, const Place& b) {
  if (a.buffer != b.buffer || a.offset != b.offset || a.type != b.type) return false;
  for (size_t axis = 0; axis < a.strides.size(); ++axis) {
    if (a.type.shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

Place contiguous_place(int buffer, const ir::TensorType& type) {
  Place place{buffer, type, 0, type.shape};
  Size stride = 1;
  for (size_t axis = type.shape.size(); axis-- > 0;) {
    place.strides[axis] = stride;
    stride = stride * type.shape[axis];
  }
  return place;
}

Place viewed(const Place& place, const View& view, const Shape& shape) {
  Place result{place.buffer, {place.type.element, shape}, place.offset, {}};
  for (size_t axis = 0; axis < view.start.size(); ++axis) {
    result.offset = result.offset + view.start[axis] * place.strides[axis];
  }
  for (const auto& [source, step] : view.axes) {
    result.strides.push_back(source == View::no_source ? 0 : place.strides[source] * step);
  }
  return result;
}

std::optional<Place> unviewed(const Place& place, const View& view, const Shape& shape) {
  Place result{place.buffer,
               {place.type.element, Shape(shape.size(), 1)},
               place.offset,
               Shape(shape.size(), 0)};
  for (size_t axis = 0; axis < view.axes.size(); ++axis) {
    const auto [source, step] = view.axes[axis];
    if (place.type.shape[axis] == 1) continue;
    if (source == View::no_source || step != 1 || result.type.shape[source] != 1)
      return std::nullopt;
    result.type.shape[source] = place.type.shape[axis];
    result.strides[source] = place.strides[axis];
  }
  if (result.type.shape != shape || view.start != Shape(shape.size(), 0)) return std::nullopt;
  return result;
}

std::optional<Place> reshaped(const Place& place, const Shape& shape) {
  Place result = contiguous_place(place.buffer, {place.type.element, shape});
  result.offset = place.offset;
  if (has_layout(place, Layout::contiguous)) return result;

  // From the inside out, the old axes form evenly strided runs. New axes must fill each exactly.
  const Shape& old = place.type.shape;
  size_t from = old.size();
  size_t to = shape.size();
  while (from > 0) {
    if (old[--from] == 1) continue;
    const Size stride = place.strides[from];
    Size length = old[from];
    while (from > 0 && (old[from - 1] == 1 || place.strides[from - 1] == stride * length)) {
      length = length * old[--from];
    }
    for (Size covered = 1; covered != length; covered = covered * shape[to]) {
      if (to == 0) return std::nullopt;
      result.strides[--to] = stride * covered;
    }
  }
  return result;
}

}  // namespace tenon::plan
