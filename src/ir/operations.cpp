// The part of ir/operations.hpp that reduces, multiplies and indexes.
#include "ir/operations.hpp"

#include <algorithm>

#include "ir/size_folding.hpp"

namespace tenon::ir {
namespace {

Value as_indices(const Value& indices) {
  if (!is_integer(indices.type())) fail_invalid("indices must be integers, not {}", indices.type());
  return cast(indices, ElementType::int64);
}

void require_type(const Value& value, ElementType type) {
  if (value.type() != type) fail_invalid("it mixes {} with {}", type, value.type());
}

/// A gather at evenly spaced, known positions is a view.
std::optional<Value> gather_as_slice(const Value& x, const Value& indices, int axis) {
  const auto positions = indices.rank() <= 1 ? as_sizes(indices) : std::nullopt;
  if (!positions || positions->empty() || !is_static(*positions)) return std::nullopt;
  const int64_t first = positions->front().constant_term();
  const int64_t step = positions->size() > 1 ? ((*positions)[1] - first).constant_term() : 1;
  for (int64_t i = 0; const Size& position : *positions) {
    if (position != Size(step) * i++ + first || (position.constant_term() < 0) != (first < 0)) {
      return std::nullopt;
    }
  }
  if (step == 0) return std::nullopt;
  const Size start = first < 0 ? x.size(axis) + first : first;
  return indices.rank() == 0 ? element(x, axis, start)
                             : slice(x, axis, start, std::ssize(*positions), step);
}

}  // namespace

Value reduce(Reduction kind, const Value& x, const Axes& axes) {
  const bool finds = kind >= Reduction::arg_maximum;
  Shape shape = x.shape();
  Axes reduced;
  for (const int given : axes) {
    const int axis = normalise_axis(given, x.rank());
    if (finds || shape[axis] != 1) reduced.push_back(axis);
    shape[axis] = 1;
  }
  if (reduced.empty()) return x;
  std::ranges::sort(reduced);
  return x.builder().add(Reduce{kind, reduced}, {x},
                         {finds ? ElementType::int64 : x.type(), shape});
}

Value mean(const Value& x, const Axes& axes) {
  const Value total = reduce(Reduction::sum, x, axes);
  Size count = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (total.size(axis) != x.size(axis)) count = count * x.size(axis);
  }
  if (count.is_constant()) return total / static_cast<double>(count.constant_term());
  return total / x.builder().size(count, x.type());
}

Value matmul(const Value& a, const Value& b, const Value& bias) {
  Facts& facts = a.facts();
  require_type(b, a.type());
  if (!facts.require(equal(a.size(-1), b.size(-2)))) {
    fail_invalid("its input {} has {} features, but the weights {} take {}",
                 facts.describe(a.shape()), facts.describe(a.size(-1)), facts.describe(b.shape()),
                 facts.describe(b.size(-2)));
  }
  const auto stack_of = [](const Value& x) {
    Shape shape = x.shape();
    shape.resize(shape.size() - 2);
    return shape;
  };
  const Shape stack = broadcast_shapes({stack_of(a), stack_of(b)}, facts);
  const auto matrices = [&](const Size& rows, const Size& columns) {
    Shape shape = stack;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  const Size depth = b.size(-2).is_constant() ? b.size(-2) : a.size(-1);
  const auto fitted = [&](const Value& x, const Size& rows, const Size& columns) {
    Shape own = stack_of(x);
    own.insert(own.end(), {rows, columns});
    return broadcast_operand(with_shape(x, own), matrices(rows, columns));
  };
  const Shape shape = matrices(a.size(-2), b.size(-1));
  const Value start = bias ? bias : a.builder().literal(0, a.type());
  require_type(start, a.type());
  return a.builder().add(
      MatMul{},
      {fitted(a, a.size(-2), depth), fitted(b, depth, b.size(-1)), broadcast_operand(start, shape)},
      {a.type(), shape});
}

Value matrix_product(const Value& a, const Value& b) {
  // A vector takes part as a row on the left or a column on the right, and that axis is dropped.
  Value result = matmul(a.rank() == 1 ? unsqueeze(a, 0) : a, b.rank() == 1 ? unsqueeze(b, 1) : b);
  if (a.rank() == 1) result = squeeze(result, -2);
  return b.rank() == 1 ? squeeze(result, -1) : result;
}

Value gather(const Value& x, const Value& indices, int axis) {
  axis = normalise_axis(axis, x.rank());
  const Value positions = as_indices(indices);
  if (const auto view = gather_as_slice(x, positions, axis)) return *view;
  Shape shape = x.shape();
  const Shape picked = indices.shape();
  shape.insert(shape.erase(shape.begin() + axis), picked.begin(), picked.end());
  return x.builder().add(Gather{axis}, {x, positions}, {x.type(), shape});
}

Value gather_elements(const Value& x, const Value& indices, int axis) {
  axis = normalise_axis(axis, x.rank());
  if (indices.rank() != x.rank()) {
    fail_invalid("the indices have {} axes, but the data has {}", indices.rank(), x.rank());
  }
  Value data = x;
  for (int other = 0; other < x.rank(); ++other) {
    if (other != axis) data = slice(data, other, 0, indices.size(other));
  }
  return x.builder().add(GatherElements{axis}, {data, as_indices(indices)},
                         {x.type(), indices.shape()});
}

Value scatter(const Value& x, const Value& indices, const Value& updates, int axis,
              std::optional<Reduction> combine) {
  axis = normalise_axis(axis, x.rank());
  require_type(updates, x.type());
  bool fits = indices.rank() == x.rank();
  for (int other = 0; fits && other < x.rank(); ++other) {
    fits = other == axis || x.facts().require(at_most(indices.size(other), x.size(other)));
  }
  if (!fits) {
    fail_invalid("indices of shape {} do not fit in data of shape {}",
                 x.facts().describe(indices.shape()), x.facts().describe(x.shape()));
  }
  return x.builder().add(Scatter{axis, combine},
                         {x, as_indices(indices), with_shape(updates, indices.shape())},
                         {x.type(), x.shape()});
}

Value prefix_scan(Reduction kind, const Value& x, int axis) {
  return x.builder().add(PrefixScan{kind, normalise_axis(axis, x.rank())}, {x}, x.node().type);
}

Value sorted_positions(const Value& x, int axis, bool descending) {
  return x.builder().add(Sort{normalise_axis(axis, x.rank()), descending}, {x},
                         {ElementType::int64, x.shape()});
}

}  // namespace tenon::ir
