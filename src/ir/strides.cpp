#include "ir/strides.hpp"

#include "tensor/strided.hpp"

namespace tenon::ir {

ViewStrides strides_of(const View& view, const Dims& operand, Symbols symbols) {
  ViewStrides result;
  for (size_t axis = 0; axis < view.start.size(); ++axis)
    result.offset += view.start[axis].evaluate(symbols) * operand[axis];
  for (const auto& [source, step] : view.axes)
    result.strides.push_back(source == View::no_source ? 0 : step * operand[source]);
  return result;
}

GatherStrides Picking::strides(const Dims& data, const Dims& indices) const {
  if (is_elementwise) return {with_axis(data, axis, 0), indices, data[axis]};
  // The axes of the indices take the place of one axis of the data.
  GatherStrides result{{}, {}, data[axis]};
  for (size_t i = 0; i < data.size(); ++i) {
    for (const int64_t stride : i == axis ? indices : Dims{0}) {
      result.data.push_back(i == axis ? 0 : data[i]);
      result.indices.push_back(stride);
    }
  }
  return result;
}

ScatterLines lines_of_scatter(const Dims& indices, const Dims& strides, size_t axis) {
  ScatterLines split{indices, indices};
  for (size_t i = 0; i < indices.size(); ++i)
    (strides[i] == 0 ? split.lines : split.columns)[i] = 1;
  split.lines[axis] = split.columns[axis] = 1;
  return split;
}

std::optional<Picking> as_picking(const Primitive& primitive) {
  if (const auto* slices = std::get_if<Gather>(&primitive)) return *slices;
  if (const auto* elements = std::get_if<GatherElements>(&primitive)) return *elements;
  return std::nullopt;
}

}  // namespace tenon::ir
