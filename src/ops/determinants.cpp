// Det. Small matrices are plain arithmetic, so they fuse with their neighbours and run in headers.
#include <cmath>

#include "base/deadline.hpp"
#include "ir/loops.hpp"
#include "ops/precision.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

// Elimination takes a few nodes for each pair of rows, so larger matrices go to the host.
constexpr int64_t largest_lowered_matrix = 24;

/// Up to 3 x 3. It divides nothing, so whole numbers give a whole result.
Value by_cofactors(const Value& x, int64_t size) {
  const auto at = [&](int row, int column) { return element(element(x, -1, column), -1, row); };
  const auto minor = [&](int top, int left, int right) {
    return at(top, left) * at(top + 1, right) - at(top, right) * at(top + 1, left);
  };
  if (size == 1) return at(0, 0);
  if (size == 2) return minor(0, 0, 1);
  return at(0, 0) * minor(1, 1, 2) - at(0, 1) * minor(1, 0, 2) + at(0, 2) * minor(1, 0, 1);
}

/// With partial pivoting: each row in turn changes places with the top row, if it starts larger.
Value by_elimination(const Value& x, int64_t size) {
  const auto first_of = [](const Value& row) { return slice(row, -1, 0, 1); };
  const auto rest_of = [](const Value& row) { return slice(row, -1, 1, row.size(-1) - 1); };
  Values rows;
  for (int64_t i = 0; i < size; ++i) rows.push_back(element(x, -2, i));
  Value product = x.builder().literal(1, x.type());
  for (; !rows.empty(); rows.erase(rows.begin())) {
    // A column of zeros moves behind the others, so that a singular matrix gets its zero pivot
    // at the end. The result is zero either way, but its derivative needs the other pivots.
    if (const int64_t rest = std::ssize(rows) - 1; rest > 0) {
      Value is_empty = equal(first_of(rows[0]), 0);
      for (const Value& row : rows) is_empty = logical_and(is_empty, equal(first_of(row), 0));
      for (Value& row : rows)
        row = select(is_empty, concat({rest_of(row), first_of(row)}, -1), row);
      if (rest % 2 == 1) product = select(is_empty, -product, product);
    }
    Value& top = rows.front();
    const std::span<Value> others = std::span(rows).subspan(1);
    for (Value& row : others) {
      const Value swaps = absolute(first_of(top)) < absolute(first_of(row));
      product = select(swaps, -product, product);
      std::tie(top, row) = std::pair(select(swaps, row, top), select(swaps, top, row));
    }
    product = product * first_of(top);
    for (Value& row : others) {
      const Value factor = select(equal(first_of(top), 0), 0, first_of(row) / first_of(top));
      row = rest_of(row) - factor * rest_of(top);
    }
  }
  return squeeze(product, -1);
}

/// For the derivative of a large matrix: a loop, in which the largest element that is left becomes
/// the next pivot.
Value by_repeated_elimination(const Value& x) {
  Builder& builder = x.builder();
  const Size size = x.size(-1);
  Shape one_each = x.shape();
  std::fill(one_each.end() - 2, one_each.end(), 1);
  Trip trip{.number = builder.placeholder({ElementType::int64, {}})};
  Value matrix = trip.add_state(x);
  Value product = trip.add_state(broadcast_to(builder.literal(1, x.type()), one_each));
  const Value& k = trip.number;
  const auto places = [&](int axis) { return along_axis(builder.iota(size), axis, x.rank()); };
  const Value sizes = select(logical_and(places(-1) >= k, places(-2) >= k), absolute(matrix), -1);
  const Value largest = reshape(
      reduce(Reduction::arg_maximum, flatten(sizes, x.rank() - 2, x.rank()), {-1}), one_each);
  const Value row = largest / builder.size(size);
  for (const auto& [axis, place] : {std::pair(-2, row), {-1, largest - row * builder.size(size)}}) {
    const Value order =
        select(equal(places(axis), k), place, select(equal(places(axis), place), k, places(axis)));
    matrix = gather_elements(matrix, broadcast_to(order, x.shape()), axis);
    product = select(equal(place, k), product, -product);
  }
  const auto line = [&](const Value& of, int axis) { return gather(of, reshape(k, {1}), axis); };
  const Value pivot = line(line(matrix, -1), -2);
  const Value factors = select(logical_and(places(-2) > k, logical_not(equal(pivot, 0))),
                               line(matrix, -1) / pivot, 0);
  trip.results = {matrix - factors * line(matrix, -2), product * pivot};
  return squeeze(squeeze(repeat(size, trip)[1], -1), -1);
}

/// Elimination on the host, in place.
double determinant(double* matrix, int64_t size) {
  const auto row = [&](int64_t number) { return matrix + number * size; };
  double product = 1;
  for (int64_t k = 0; k < size; ++k) {
    check_deadline();
    int64_t pivot = k;
    for (int64_t i = k + 1; i < size; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(pivot)[k])) pivot = i;
    }
    if (pivot != k) std::swap_ranges(row(k), row(k + 1), row(pivot));
    product *= pivot == k ? row(k)[k] : -row(k)[k];
    for (int64_t i = k + 1; i < size; ++i) {
      const double factor = row(i)[k] == 0 ? 0 : row(i)[k] / row(k)[k];
      for (int64_t j = k + 1; j < size; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return product;
}

Results det(Node& node) {
  const Value x = node.input(0);
  if (!node.facts().require(equal(x.size(-2), x.size(-1))))
    fail_invalid("the matrices in {} are not square", node.facts().describe(x.shape()));
  const Size size = x.size(-1).is_constant() ? x.size(-1) : x.size(-2);
  if (const int64_t rows = size.constant_term();
      size.is_constant() && rows > 0 && rows <= largest_lowered_matrix && is_float(x.type())) {
    return cast((rows <= 3 ? by_cofactors : by_elimination)(widened(x), rows), x.type());
  }
  if (node.driver().is_differentiated() && node.facts().decide(less(0, size), true)) {
    Shape square = x.shape();
    std::fill(square.end() - 2, square.end(), size);
    return cast(by_repeated_elimination(widened(with_shape(x, square))), x.type());
  }
  return HostCall{{x}, [](auto in, const Host&) {
                    const int64_t order = in[0].shape.back();
                    const Dims shape(in[0].shape.begin(), in[0].shape.end() - 2);
                    std::vector<double> matrices = to_doubles(in[0]);
                    std::vector<double> results(element_count(shape));
                    for (int64_t i = 0; i < std::ssize(results); ++i)
                      results[i] = determinant(matrices.data() + i * order * order, order);
                    return std::vector{tensor_of_reals(in[0].type, shape, results)};
                  }};
}

}  // namespace

Operators determinant_operators() {
  return {
      with_way_out("give its matrices a fixed size of 24 or less",
                   on_host({"Det", 11, det}, "runs on the host, unless its matrices are small"))};
}

}  // namespace tenon::ops
