#include "derive/transposes.hpp"

#include <algorithm>

#include "ir/interpreter.hpp"
#include "ir/size_folding.hpp"
#include "ir/transposed_convolution.hpp"

namespace tenon::derive {
namespace {

// A small Gather at fixed positions is transposed by other such Gathers, which can join a fused
// kernel as a Scatter cannot.
constexpr int64_t most_fixed_positions = 256;
constexpr int64_t most_fixed_repeats = 8;

/// Row i has the places at which `indices` hold i, and then their count as padding.
Tensor readers_of(const Value& indices, int64_t size) {
  const std::vector<int64_t> positions = to_integers(evaluate_now(indices));
  std::vector<std::vector<int64_t>> rows(size);
  size_t width = 1;
  for (int64_t place = 0; place < std::ssize(positions); ++place) {
    std::vector<int64_t>& row = rows[checked_index(positions[place], size)];
    row.push_back(place);
    width = std::max(width, row.size());
  }
  std::vector<int64_t> table;
  for (std::vector<int64_t>& row : rows) {
    row.resize(width, std::ssize(positions));
    table.insert(table.end(), row.begin(), row.end());
  }
  return tensor_of_integers(ElementType::int64, {size, static_cast<int64_t>(width)}, table);
}

bool is_small_and_fixed(const Value& indices, const Size& size) {
  return indices.is_constant() && size.is_constant() && size != 0 &&
         std::max(size.constant_term(), product(indices.shape()).constant_term()) <=
             most_fixed_positions;
}

/// x, with zeros for the infinities and NaNs that meet only zeros of `g` in a product along `axis`.
Value without_hidden_nan(const Value& x, const Value& g, int axis) {
  const Value source = x.node().is<View>() ? x.operand(0) : x;
  if (source.is_constant() || source.node().is<Input>()) return x;
  const Value is_unused = equal(reduce(Reduction::sum, absolute(g), {axis}), 0);
  return select(logical_and(is_unused, logical_not(equal(x - x, 0))), 0, x);
}

Value adjoint_of_image(const Conv& conv, const Value& x, const Value& weights, const Value& g) {
  std::vector<Crop> crops;
  Shape unread;
  for (int i = 0; i < std::ssize(conv.windows); ++i) {
    const int64_t padding = x.facts().specialise(conv.windows[i].padding);
    unread.emplace_back(std::max<int64_t>(-padding, 0));
    crops.push_back({std::max<int64_t>(padding, 0), x.size(1 + i) - unread[i]});
  }
  const Value turned = move_axis(move_axis(weights, -1, 1), -1, 2);
  Value image = convolve_transposed(g, turned, {}, conv.windows, crops);
  for (int i = 0; i < std::ssize(unread); ++i) image = pad(image, 1 + i, unread[i], 0, 0);
  return image;
}

/// For each group, [taps * channels, pixels] times [pixels, filters].
Value adjoint_of_weights(const Conv& conv, const Value& x, const Value& weights, const Value& g) {
  const int spatial = static_cast<int>(conv.windows.size());
  const Shape shape = g.shape();
  const auto by_group = [&](const Value& image, const Size& width) {
    const Value groups = move_axis(unflatten(image, -1, {weights.size(0), width}), -2, 0);
    return flatten(flatten(groups, 2 + spatial, groups.rank()), 1, 2 + spatial);
  };
  const Value windows = sliding_windows(x, conv.windows, {shape.begin() + 1, shape.end() - 1}, 0);
  const Value columns = by_group(windows, weights.size(-2));
  return reshape(matmul(transpose(columns), by_group(g, weights.size(-1))), weights.shape());
}

}  // namespace

void transpose_gather(const Value& y, const Value& g, Adjoint& adjoint) {
  const Value x = y.operand(0);
  const Value indices = y.operand(1);
  if (const auto* picks = y.node().as<GatherElements>()) {
    const int axis = picks->axis;
    return adjoint.add(scatter(or_zeros(adjoint.take(), x), indices, g, axis, Reduction::sum));
  }
  const int axis = y.node().as<Gather>()->axis;
  const Value updates = flatten(g, axis, axis + indices.rank());
  if (is_small_and_fixed(indices, x.size(axis))) {
    if (const Tensor readers = readers_of(indices, x.size(axis).constant_term());
        readers.shape()[1] <= most_fixed_repeats) {
      const Value terms = gather(pad(updates, axis, 0, 1, 0), x.builder().constant(readers), axis);
      return adjoint.add(squeeze(reduce(Reduction::sum, terms, {axis + 1}), axis + 1));
    }
  }
  const Value targets = broadcast_to(along_axis(indices, axis, x.rank()), updates.shape());
  adjoint.add(scatter(or_zeros(adjoint.take(), x), targets, updates, axis, Reduction::sum));
}

Value adjoint_of_updates(const Value& y, const Value& g) {
  const auto [axis, combine] = *y.node().as<Scatter>();
  const Value indices = y.operand(1);
  const Value picked = gather_elements(g, indices, axis);
  if (combine || indices.size(axis) == 1) return picked;
  // Of the updates that meet, the last one stays.
  const Value numbers = y.builder().iota(indices.size(axis));
  const Value places = broadcast_to(along_axis(numbers, axis, y.rank()), indices.shape());
  const Value none = broadcast_to(y.builder().literal(0, ElementType::int64), y.shape());
  const Value last = gather_elements(scatter(none, indices, places, axis), indices, axis);
  return select(equal(last, places), picked, 0);
}

Value transposed_resampling(const Value& y, const Value& g) {
  const int axis = y.node().as<Resample>()->axis;
  const Size size = y.operand(0).size(axis);
  const Value positions = y.operand(1);
  if (!positions.is_constant() || !size.is_constant() || size == 0 ||
      product(positions.shape()) == 0)
    return {};
  const Value readers = y.builder().constant(readers_of(positions, size.constant_term()));
  const auto of_each_reader = [&](const Value& of_taps) {
    return gather(pad(flatten(of_taps, 0, 2), 0, 0, 1, 0), readers, 0);
  };
  const Value outputs = unsqueeze(y.builder().iota(positions.size(0)), 1);
  return resample(g, axis, of_each_reader(broadcast_to(outputs, positions.shape())),
                  of_each_reader(y.operand(2)));
}

Value adjoint_of_factor(const Value& y, const Value& g, int position, bool may_hide_nan) {
  const Value own = y.operand(position);
  Value other = y.operand(1 - position);
  Value change = g;
  // For one matrix of weights, a stack of products is one product of all the rows.
  if (const Shape shape = own.shape();
      position == 1 && product(std::span(shape).first(y.rank() - 2)) == 1) {
    other = flatten(other, 0, y.rank() - 1);
    change = flatten(g, 0, y.rank() - 1);
  }
  if (may_hide_nan) other = without_hidden_nan(other, change, position == 0 ? -2 : -1);
  return position == 0 ? times_matrix(change, transpose(other)) : matmul(transpose(other), change);
}

Value adjoint_of_convolution(const Value& y, const Value& g, int position) {
  const Conv conv = *y.node().as<Conv>();
  if (position == 2)
    return reshape(reduce(Reduction::sum, g, axis_range(0, g.rank() - 1)), {g.size(-1)});
  return (position == 0 ? adjoint_of_image : adjoint_of_weights)(conv, y.operand(0), y.operand(1),
                                                                 g);
}

}  // namespace tenon::derive
